#include "engine/mapping_watch.h"

#include <algorithm>

#include "host/limits.h"

namespace perftally {

MappingWatch::MappingWatch(const Plan& plan, Symbolizer& symbolizer, bool whole_cpus)
    : target_(plan.target),
      symbolizer_(symbolizer),
      mode_{.inherit = !whole_cpus, .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME},
      rings_(plan.online_cpus, mode_, SampleRings::Use::kNews, plan.target),
      layout_{.sample_type = mode_.sample_type, .with_code = true} {
  for (const Tid task : target_.tasks)
    if (const auto pid = target_.is_command() ? Pid{raw(task)} : process_of(task))
      processes_.insert(*pid);

  // Any thread of a process can map code for the others.
  std::vector<Tid> threads;
  if (whole_cpus || target_.is_command())
    threads = {whole_cpus ? kAnyTask : target_.tasks.front()};
  else
    for (const Pid pid : processes_)
      for (const Tid tid : threads_of(pid)) threads.push_back(tid);
  require_descriptors(threads.size() * plan.online_cpus.size());
  for (const Tid tid : threads)
    for (const Cpu cpu : plan.online_cpus) open_tracker(tid, cpu);
}

void MappingWatch::open_tracker(Tid tid, Cpu cpu) {
  perf_event_attr attr = make_attr(dummy_event(), mode_, true);
  attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
  attr.disabled = false;
  if (auto tracker = OpenGroup::open_helper(attr, tid, cpu))
    rings_.connect(trackers_.emplace_back(std::move(*tracker)));
}

void MappingWatch::start() {
  if (!target_.is_tasks())
    symbolizer_.adopt_all();
  else if (!target_.is_command())
    for (const Pid pid : processes_) symbolizer_.adopt(pid);
}

// What was mapped there before this call is not known.
void MappingWatch::watch(Cpu cpu) {
  std::erase_if(trackers_, [&](const OpenGroup& tracker) { return tracker.cpu() == cpu; });
  open_tracker(kAnyTask, cpu);
  unsettled_.push_back({.time_ns = now_ns(), .body = LostRecord{}});
}

bool MappingWatch::is_of_target(const Record& record) {
  if (std::holds_alternative<LostRecord>(record.body)) return true;
  // Such a task is outside our pid namespace.
  if (raw(record.pid) <= 0 || std::holds_alternative<OtherRecord>(record.body)) return false;
  if (!target_.is_tasks()) return true;

  const auto* fork = std::get_if<ForkRecord>(&record.body);
  if (fork != nullptr && processes_.contains(fork->parent_process))
    processes_.insert(record.pid);
  else if (fork != nullptr && fork->parent_process != record.pid)
    processes_.erase(record.pid);
  return processes_.contains(record.pid);
}

void MappingWatch::collect() {
  const std::uint64_t settled_ns = now_ns();
  rings_.drain(
      [&](Bytes bytes) { unsettled_.push_back(decode_record(RawRecord(bytes), layout_)); });
  take_in_time_order(unsettled_, settled_ns, [&](Record& record) {
    if (is_of_target(record)) symbolizer_.foresee(waiting_.emplace_back(std::move(record)));
  });
}

bool MappingWatch::is_crowded() const {
  constexpr std::size_t kManyRecords = 8192;
  return waiting_.size() >= kManyRecords;
}

void MappingWatch::follow_until(std::uint64_t time_ns) {
  for (; !waiting_.empty() && waiting_.front().time_ns <= time_ns; waiting_.pop_front())
    symbolizer_.follow(waiting_.front());
}

}  // namespace perftally
