#include "symbols/processes.h"

#include "base/clock.h"
#include "symbols/mappings.h"

namespace perftally {
namespace {

// A thread still runs, and is sampled, while the kernel takes it apart.
constexpr std::uint64_t kAfterlifeNs = 2 * kNsPerSecond;

}  // namespace

RangeMap<Region>& AddressSpace::own() {
  if (!regions_)
    regions_ = std::make_shared<RangeMap<Region>>();
  else if (regions_.use_count() > 1)
    regions_ = std::make_shared<RangeMap<Region>>(*regions_);
  return *regions_;
}

void AddressSpace::map(const MappingRecord& mapping, std::shared_ptr<Binary> binary) {
  // Without a file, the offset in a record may be an address.
  const std::uint64_t offset = mapping.path.starts_with('[') ? 0 : mapping.offset;
  own().assign(mapping.start, mapping.start + mapping.size,
               {std::move(binary), offset - mapping.start});
}

Process& Processes::operator[](Pid pid) {
  const auto [found, is_new] = processes_.try_emplace(pid);
  if (is_new) found->second.threads.insert(leader_of(pid));
  return found->second;
}

Process* Processes::find(Pid pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

Process& Processes::fork(const Record& record, const ForkRecord& fork) {
  Process& process = (*this)[record.pid];
  if (!fork.is_made_up && fork.parent_process != record.pid) {
    const Process* parent = find(fork.parent_process);
    process = parent == nullptr
                  ? Process()
                  : Process{.space = parent->space, .is_complete = parent->is_complete};
  }
  process.threads.insert(record.tid);
  return process;
}

Process& Processes::exec(const Record& record) {
  return processes_[record.pid] = {.threads = {leader_of(record.pid)}, .is_complete = true};
}

Process* Processes::exit(const Record& record) {
  Process* process = find(record.pid);
  if (process == nullptr) return nullptr;
  process->threads.erase(record.tid);
  if (!process->threads.empty()) return nullptr;
  end(record.pid);
  return process;
}

void Processes::end(Pid pid, std::uint64_t time_ns) {
  Process& process = (*this)[pid];
  process.threads.clear();
  process.was_sampled = false;
  process.expiry_ns = std::max(process.expiry_ns, std::max(now_ns_, time_ns) + kAfterlifeNs);
  expiries_.emplace_back(process.expiry_ns, pid);
}

std::vector<Pid> Processes::running() const {
  std::vector<Pid> pids;
  for (const auto& [pid, process] : processes_)
    if (!process.threads.empty()) pids.push_back(pid);
  return pids;
}

void Processes::advance(std::uint64_t time_ns) {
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

void Processes::clear() {
  processes_.clear();
  expiries_.clear();
}

}  // namespace perftally
