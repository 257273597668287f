#include "engine/user/exec_reader.h"

#include <fmt/core.h>

#include <utility>

#include "engine/attach.h"
#include "engine/probes.h"

namespace perftally {
namespace {

OpenMode exec_record_mode(const Target& target) {
  OpenMode mode = task_mode(target);
  mode.sample_type = kIdFields;
  mode.count_lost = can_count_lost_records();
  return mode;
}

}  // namespace

std::unique_ptr<ExecReader> ExecReader::open(const Plan& plan, std::size_t descriptors,
                                             const Messages& messages) {
  try {
    require_fds(plan, descriptors, false);
    return std::make_unique<ExecReader>(plan, messages);
  } catch (const Error& error) {
    messages.warn(fmt::format("a setuid program would be left out of the totals unnoticed ({})",
                              error.with_hint()));
    return nullptr;
  }
}

ExecReader::ExecReader(const Plan& plan, Messages messages)
    : messages_(std::move(messages)),
      mode_(exec_record_mode(plan.target)),
      records_(plan.online_cpus, mode_, SampleRings::Use::kSideband) {}

void ExecReader::collect(SetuidWatch& watch) {
  records_.read_until(clock_.now_ns(), [&](const Record& record) {
    watch.consume(record);
    if (std::holds_alternative<LostRecord>(record.body)) warn_of_losses();
  });
}

void ExecReader::check_for_losses(std::vector<OpenGroup>& groups) {
  for (OpenGroup& group : groups)
    if (group.is_helper() && group.read() && group.lost_records() > 0) warn_of_losses();
}

void ExecReader::warn_of_losses() {
  if (!std::exchange(has_warned_, true))
    messages_.warn(
        "the kernel dropped records of the target's execs, so a setuid program, which is not "
        "counted, may have gone unnoticed; the percpu engine counts those too");
}

}  // namespace perftally
