// What the path of a mapping says about it, and the mappings that /proc shows.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "model/records/records.h"

namespace perftally {

enum class MappingKind {
  kFile,
  kAnonymous,
  // A memfd holds either a program or a JIT compiler's output.
  kMemoryFile,
  kVdso,
  // Other code of the kernel's in a process, such as [vsyscall].
  kSpecial,
};

MappingKind kind_of(const MappingRecord& mapping);
// Without " (deleted)".
std::string plain_path(const MappingRecord& mapping);
// A 32-bit process has another vDSO than ours, and nothing above 4 GiB.
bool may_be_own_vdso(const MappingRecord& mapping);

// The executable ones in the text of /proc/PID/maps.
std::vector<MappingRecord> parse_mappings(std::string_view text);
// Those of a task, whose text may be too large to hold. False if it shows no mapping of any kind.
bool for_each_mapping(Tid task, const std::function<void(const MappingRecord&)>& visit);

}  // namespace perftally
