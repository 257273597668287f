// Finds the exact file that a running process has mapped, even if it was deleted or is in a
// container.
#pragma once

#include <span>

#include "model/records/records.h"
#include "symbols/files/regular_file.h"

namespace perftally {

struct FoundFile {
  // Empty if the file was not found.
  Fd file;
  // The file's state when it was found.
  FileStamp stamp;
  // The root directory of its process, unless that is the same as ours.
  Fd root;

  explicit operator bool() const { return static_cast<bool>(file); }
};

// `tasks` holds the task that made the mapping at `time_ns`, followed by its ancestors.
FoundFile find_mapped_file(const MappingRecord& mapping, std::uint64_t time_ns,
                           std::span<const Tid> tasks);
// Returns whether the data read from the file so far is what was mapped. A write just after the
// mapping can have a timestamp just before it, so a file whose timestamp is not certainly before
// `time_ns` is accepted only if the task still has it mapped.
bool is_still_as_mapped(const FoundFile& found, const MappingRecord& mapping, std::uint64_t time_ns,
                        Tid task);

// Returns the path in /proc/TID/map_files, which exists while a file is mapped at exactly that
// range.
std::string link_to_mapped_file(Tid task, const MappingRecord& mapping);
// Returns the task's first few links in /proc/TID/fd, each with its target.
std::vector<std::pair<std::string, std::string>> open_fds_of(Tid task);
bool has_exited(Pid pid);

// Returns whether the open file's device, inode and generation match the mapping's.
bool is_mapped_inode(int fd, const MappingRecord& mapping);
// Returns whether the file's device is the one in the mapping's record. If so, no other file can
// have the same device and inode at the same time.
bool is_on_mapped_device(const FileStamp& stamp, const MappingRecord& mapping);

}  // namespace perftally
