#include "engine/side_band/setuid_watch.h"

namespace perftally {

void SetuidWatch::consume(const Record& record) {
  if (const auto* comm = std::get_if<CommRecord>(&record.body); comm != nullptr && comm->is_exec)
    in_exec_.insert(record.tid);
  if (std::holds_alternative<MappingRecord>(record.body)) in_exec_.erase(record.tid);
  // An mmap record may be among the lost ones.
  if (std::holds_alternative<LostRecord>(record.body)) in_exec_.clear();
  if (std::holds_alternative<ExitRecord>(record.body)) found_ |= in_exec_.erase(record.tid) > 0;
}

}  // namespace perftally
