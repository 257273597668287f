#include "symbols/foresight.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/clock.h"
#include "base/files.h"
#include "host/tasks.h"
#include "symbols/mappings.h"

namespace perftally {

std::optional<Foresight::Change> Foresight::change_in(const Record& record) {
  if (const auto* mapping = std::get_if<MappingRecord>(&record.body)) {
    if (mapping->in_kernel || mapping->size == 0) return std::nullopt;
    return Change{record.pid, mapping->start, mapping->size};
  }
  const auto* fork = std::get_if<ForkRecord>(&record.body);
  const auto* comm = std::get_if<CommRecord>(&record.body);
  if ((fork != nullptr && !fork->is_made_up && fork->parent_process != record.pid) ||
      (comm != nullptr && comm->is_exec))
    return Change{record.pid};
  return std::nullopt;
}

std::shared_ptr<JitMap> Foresight::jit_of(Pid pid, Tid thread) {
  const auto found = running_.find(pid);
  if (found != running_.end() && found->second.jit) return found->second.jit;
  return JitMap::of_running(pid, thread, messages_);
}

Foresight::Finding Foresight::look_for(const MappingRecord& mapping, std::uint64_t time_ns, Pid pid,
                                       Tid thread) {
  std::vector<Tid> tasks{thread};
  if (const auto found = running_.find(pid); found != running_.end())
    tasks.insert(tasks.end(), found->second.ancestors.begin(), found->second.ancestors.end());
  Finding finding{files_.binary_of(mapping, time_ns, tasks)};
  if (!finding.binary) running_[pid].jit = finding.jit = jit_of(pid, thread);
  return finding;
}

Foresight::Finding Foresight::note_birth(const Record& record, Pid parent) {
  constexpr std::size_t kMostAncestors = 6;
  Running child{{leader_of(parent)}};
  if (const auto found = running_.find(parent); found != running_.end()) {
    for (const Tid ancestor : found->second.ancestors)
      if (child.ancestors.size() < kMostAncestors) child.ancestors.push_back(ancestor);
    if (found->second.jit) child.jit = JitMap::of_running(record.pid, record.tid, messages_);
  }
  return {.jit = (running_[record.pid] = std::move(child)).jit};
}

void Foresight::foresee(const Record& record) {
  if (std::holds_alternative<LostRecord>(record.body)) running_.clear();
  if (std::holds_alternative<ExitRecord>(record.body) && record.tid == leader_of(record.pid)) {
    const auto ended = running_.extract(record.pid);
    if (ended && ended.mapped().jit) ended.mapped().jit->hold();
  }
  std::optional<Change> change = change_in(record);
  if (!change) return;
  if (const auto* mapping = std::get_if<MappingRecord>(&record.body))
    change->finding = look_for(*mapping, record.time_ns, record.pid, record.tid);
  else if (const auto* fork = std::get_if<ForkRecord>(&record.body))
    change->finding = note_birth(record, fork->parent_process);
  else if (const auto found = running_.find(record.pid); found != running_.end())
    found->second.jit.reset();
  waiting_.emplace(record.time_ns, std::move(*change));
}

Foresight::Finding Foresight::take(const Record& record) {
  // What is this far behind will not be followed any more.
  while (!waiting_.empty() && waiting_.begin()->first + kNsPerSecond < record.time_ns)
    waiting_.erase(waiting_.begin());
  const std::optional<Change> change = change_in(record);
  if (!change) return {};
  for (auto [next, end] = waiting_.equal_range(record.time_ns); next != end; ++next) {
    const Change& waiting = next->second;
    if (waiting.pid == change->pid && waiting.start == change->start &&
        waiting.size == change->size)
      return std::move(waiting_.extract(next).mapped().finding);
  }
  const auto* mapping = std::get_if<MappingRecord>(&record.body);
  if (mapping == nullptr) return {};
  return {files_.binary_of(*mapping, record.time_ns, std::span(&record.tid, 1))};
}

void Foresight::sweep(Processes& processes) {
  const auto is_gone = [](Pid pid) { return getpgid(raw(pid)) < 0 && errno == ESRCH; };
  std::erase_if(running_, [&](const auto& item) { return is_gone(item.first); });
  for (const Pid pid : processes.running())
    if (is_gone(pid)) processes.end(pid, kernel_now_ns());
  files_.sweep();
}

bool Foresight::read_process(Pid pid, Process& process) {
  process.is_complete = true;
  std::vector<const Change*> later;
  for (const auto& [time_ns, change] : waiting_) {
    if (change.pid != pid) continue;
    // By now, /proc shows another program.
    if (change.size == 0) return true;
    later.push_back(&change);
  }
  const std::vector<Tid> threads = threads_of(pid);
  for (const Tid thread : threads) {
    const std::uint64_t time_ns = kernel_now_ns();
    // A leader that has exited shows none.
    const std::string text = read_text(fmt::format("/proc/{}/maps", raw(thread))).value_or("");
    if (text.empty()) continue;
    for (const MappingRecord& mapping : parse_mappings(text)) {
      Finding finding = look_for(mapping, time_ns, pid, thread);
      if (!process.jit) process.jit = std::move(finding.jit);
      process.space.map(mapping, std::move(finding.binary));
    }
    for (const Change* change : later) process.space.unmap(change->start, change->size);
    process.threads = {std::find(threads.begin(), threads.end(), thread), threads.end()};
    return true;
  }
  return false;
}

}  // namespace perftally
