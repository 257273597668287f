#include "formats/losses.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "base/strings.h"

namespace perftally {
namespace {

struct LossKind {
  std::uint64_t Losses::*count;
  std::string_view noun;
  std::string_view explanation;
};

constexpr std::array kLossKinds{
    LossKind{&Losses::threads, "thread",
             "the maps were full, so some threads' counts are unattributed; raise --max-threads, "
             "or the memory limit of perftally's cgroup"},
    LossKind{
        &Losses::stacks, "stack",
        "the stack limit was reached, so some stacks' counts are unattributed; raise --max-stacks"},
    LossKind{&Losses::records, "record",
             "the kernel dropped records, as when a ring buffer fills up, so some counts may be "
             "unattributed; "
             "sample less often, or give perftally more CPU time"},
    LossKind{&Losses::reads, "read",
             "some counters could not be read, so counts may be missing; a :D event stops for good "
             "once its PMU is full"},
    LossKind{&Losses::throttles, "throttle",
             "the kernel throttled sampling, so samples are missing; "
             "lower -F or raise -c (see kernel.perf_event_max_sample_rate)"},
    LossKind{&Losses::weights, "weight",
             "the maps were full, so some weights are in their event's histogram but in no row's; "
             "sample less often, or raise --max-threads"},
    // The session itself warns of a gap, with the CPU and the time.
    LossKind{&Losses::gaps, "CPU gap", ""},
};

std::set<IncompleteCause> causes_in(const Losses& losses) {
  std::set<IncompleteCause> causes;
  for (const auto& [key, snapshots] : losses.incomplete) causes.insert(key.second);
  return causes;
}

}  // namespace

std::vector<std::string> list_losses(const Losses& losses) {
  std::vector<std::string> parts;
  for (const LossKind& kind : kLossKinds)
    if (losses.*kind.count > 0) parts.push_back(count_of(losses.*kind.count, kind.noun));
  for (const IncompleteCause cause : causes_in(losses))
    parts.push_back(fmt::format("incomplete totals ({})", cause_name(cause)));
  return parts;
}

std::vector<std::string> explain_losses(const Losses& losses, const Losses& known) {
  std::vector<std::string> sentences;
  for (const LossKind& kind : kLossKinds)
    if (losses.*kind.count > 0 && known.*kind.count == 0 && !kind.explanation.empty())
      sentences.emplace_back(kind.explanation);
  const std::set<IncompleteCause> known_causes = causes_in(known);
  for (const IncompleteCause cause : causes_in(losses))
    if (!known_causes.contains(cause) && !cause_fix(cause).empty())
      sentences.push_back(
          fmt::format("totals are incomplete: {}; {}", cause_text(cause), cause_fix(cause)));
  return sentences;
}

}  // namespace perftally
