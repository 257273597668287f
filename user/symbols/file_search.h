// Looks for the very file that a process has mapped, wherever it can still be reached.
#pragma once

#include <span>

#include "model/records.h"
#include "symbols/regular_file.h"

namespace perftally {

struct FoundFile {
  // Empty if there is none.
  Fd file;
  // The root folder of its process, unless that is ours.
  Fd root;
};

// `tasks` are the one that made the mapping at `time_ns`, and then its ancestors.
FoundFile find_mapped_file(const MappingRecord& mapping, std::uint64_t time_ns,
                           std::span<const Tid> tasks);

// Whether the numbers of the open file agree with the mapping's.
bool is_mapped_inode(int fd, const MappingRecord& mapping);
// If so, no other file has the same numbers at the same time.
bool is_on_mapped_device(const FileStamp& stamp, const MappingRecord& mapping);

}  // namespace perftally
