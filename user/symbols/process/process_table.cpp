#include "symbols/process/process_table.h"

#include <algorithm>

#include "base/clock.h"
#include "symbols/files/file_search.h"
#include "symbols/files/file_time.h"

namespace perftally {
namespace {

// A thread still runs, and is sampled, for a while after its exit record.
constexpr std::uint64_t kExitGraceNs = 2 * kNsPerSecond;

}  // namespace

Process& ProcessTable::operator[](Pid pid) {
  if (Process* known = find(pid)) return *known;
  if (!budgets_.processes.fits((processes_.size() + 1) * kProcessBytes)) {
    budgets_.processes.reject();
    return overflow_ = {.is_complete = true};
  }
  return processes_[pid] = {.threads = {leader_of(pid)}};
}

void ProcessTable::map(Process& process, const MappingRecord& mapping,
                       std::shared_ptr<Binary> binary) {
  process.space.map(mapping, std::move(binary), budgets_.mappings);
  MemoryBudget& budget = budgets_.mappings;
  if (budget.admit(0)) return;
  std::vector<AddressSpace*> spaces{&overflow_.space};
  for (auto& [pid, other] : processes_) spaces.push_back(&other.space);
  std::ranges::sort(spaces, std::greater(), &AddressSpace::size);
  for (AddressSpace* space : spaces)
    if (!budget.fits(budget.limit() / 4)) *space = {};
}

Process* ProcessTable::find(Pid pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

Process& ProcessTable::fork(const Record& record, const ForkRecord& fork) {
  Process& process = (*this)[record.pid];
  if (!fork.is_synthesized && fork.parent_process != record.pid) {
    const Process* parent = find(fork.parent_process);
    process = parent == nullptr
                  ? Process()
                  : Process{.space = parent->space, .is_complete = parent->is_complete};
  }
  process.threads.insert(record.tid);
  return process;
}

void ProcessTable::exec(const Record& record) {
  (*this)[record.pid] = {.threads = {leader_of(record.pid)}, .is_complete = true};
}

void ProcessTable::exit(const Record& record) {
  Process* process = find(record.pid);
  if (process == nullptr) return;
  process->threads.erase(record.tid);
  if (process->threads.empty()) end(record.pid);
}

void ProcessTable::end(Pid pid, std::uint64_t time_ns) {
  Process& process = (*this)[pid];
  if (&process == &overflow_) return;
  process.threads.clear();
  process.was_sampled = false;
  process.expiry_ns = std::max(process.expiry_ns, std::max(now_ns_, time_ns) + kExitGraceNs);
  expiries_.emplace_back(process.expiry_ns, pid);
}

void ProcessTable::end_exited() {
  for (const auto& [pid, process] : processes_)
    if (!process.threads.empty() && has_exited(pid)) end(pid, kernel_now_ns());
}

void ProcessTable::advance(std::uint64_t time_ns) {
  now_ns_ = std::max(now_ns_, time_ns);
  for (std::size_t left = expiries_.size(); left > 0 && expiries_.front().first < now_ns_; --left) {
    const auto [expiry_ns, pid] = expiries_.front();
    expiries_.pop_front();
    const Process* process = find(pid);
    if (process == nullptr || !process->threads.empty() || process->expiry_ns != expiry_ns)
      continue;
    if (process->was_sampled)
      end(pid);
    else
      processes_.erase(pid);
  }
}

void ProcessTable::clear() {
  processes_.clear();
  expiries_.clear();
}

}  // namespace perftally
