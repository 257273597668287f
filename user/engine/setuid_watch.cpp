#include "engine/setuid_watch.h"

#include <cerrno>
#include <utility>

namespace perftally {

void SetuidWatch::consume(const Record& record) {
  if (const auto* comm = std::get_if<CommRecord>(&record.body); comm != nullptr && comm->is_exec)
    in_exec_.insert(record.tid);
  if (std::holds_alternative<MappingRecord>(record.body)) in_exec_.erase(record.tid);
  // An mmap record may be among the lost ones.
  if (std::holds_alternative<LostRecord>(record.body)) in_exec_.clear();
  if (!std::holds_alternative<ExitRecord>(record.body) || in_exec_.erase(record.tid) == 0) return;

  constexpr std::size_t kMaxProcesses = 32;
  found_ = true;
  std::erase_if(processes_, [](const ProcessHandle& process) { return process.ended(); });
  if (has_unwatched_ || processes_.size() == kMaxProcesses)
    has_unwatched_ = true;
  else if (auto process = ProcessHandle::open(record.pid))
    processes_.push_back(std::move(*process));
  else
    has_unwatched_ = errno != ESRCH && errno != ENOENT && errno != EINVAL;
}

bool SetuidWatch::take_uncounted() {
  std::erase_if(processes_, [](const ProcessHandle& process) { return process.ended(); });
  return std::exchange(found_, has_unwatched_ || !processes_.empty());
}

}  // namespace perftally
