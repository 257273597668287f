// Looks for the very file that a process has mapped, wherever it can still be reached.
#pragma once

#include <span>

#include "model/records/records.h"
#include "symbols/files/regular_file.h"

namespace perftally {

struct FoundFile {
  // Empty if there is none.
  Fd file;
  // As it was when it was found.
  FileStamp stamp;
  // The root folder of its process, unless that is ours.
  Fd root;

  explicit operator bool() const { return static_cast<bool>(file); }
};

// `tasks` are the one that made the mapping at `time_ns`, and then its ancestors.
FoundFile find_mapped_file(const MappingRecord& mapping, std::uint64_t time_ns,
                           std::span<const Tid> tasks);
// Whether what has been read of the file so far is what was mapped. A write just after the mapping
// can bear a time just before it, so a file as new as that must still be in the task's use.
bool is_still_as_mapped(const FoundFile& found, const MappingRecord& mapping, std::uint64_t time_ns,
                        Tid task);

// In /proc. It is there as long as the task has a file mapped at just those addresses.
std::string link_to_mapped_file(Tid task, const MappingRecord& mapping);
// The links in /proc of its first few descriptors, each with its target.
std::vector<std::pair<std::string, std::string>> descriptors_of(Tid task);
bool is_gone(Pid pid);

// Whether the numbers of the open file agree with the mapping's.
bool is_mapped_inode(int fd, const MappingRecord& mapping);
// If so, no other file has the same numbers at the same time.
bool is_on_mapped_device(const FileStamp& stamp, const MappingRecord& mapping);

}  // namespace perftally
