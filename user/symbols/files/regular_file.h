// Opens files at paths that other people control, and tells whether they have changed.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace perftally {

struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  // By the wall clock. The second also moves when the file is renamed or deleted.
  std::int64_t written_ns = 0;
  std::int64_t touched_ns = 0;
  std::uint32_t owner = 0;
  bool is_deleted = false;

  bool operator==(const FileStamp&) const = default;
  bool same_file(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  bool same_contents(const FileStamp& other) const {
    return same_file(other) && size == other.size && written_ns == other.written_ns;
  }
};

FileStamp stamp_of(int fd);
// Empty unless it is a regular file.
std::optional<FileStamp> stamp_at(const std::string& path, int folder = AT_FDCWD,
                                  bool follows_link = true);

// Descriptors are given out from the lowest, so a new one shows whether plenty are left.
bool has_spare_descriptors(const Fd& newest);

// For reading. Empty unless it is a regular file: a FIFO or a device is never opened. Throws if
// descriptors have run out. A hard link to a private file counts as a link.
Fd open_regular(const std::string& path, int folder = AT_FDCWD, bool follows_link = true);

// The same in two steps, between which the file can be judged without having been opened. With a
// `root`, neither the path nor its links lead out of that folder.
Fd find_regular(const std::string& path, int root = -1);
Fd open_found(const Fd& place);

// Without links, and as the file's own mount namespace has it.
std::string path_of(int fd);

// Whether it is the root folder of a mount namespace, and not merely that of a chroot.
bool is_namespace_root(int folder);
// Whether it lies on another mount than our root folder, and than `root` if that is a container's.
bool can_be_unmounted(int fd, int root);

struct Extent {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// The first stretch from `offset` on that is no hole.
std::optional<Extent> next_extent(int fd, std::uint64_t offset);
bool stores_at_least(int fd, std::uint64_t bytes);

// Fewer bytes at the file's end or after an error.
std::string read_at(int fd, std::uint64_t offset, std::size_t size);

// False if the file system knows that the inode's number has been given out again.
bool has_generation(int fd, std::uint64_t generation);

// What the wall clock showed at a time of the kernel's CLOCK_MONOTONIC.
std::int64_t wall_time_of(std::uint64_t time_ns);
std::uint64_t kernel_now_ns();
// Whether a change that gave a file that time must have come before `time_ns` of that clock.
bool is_surely_before(std::int64_t file_time_ns, std::uint64_t time_ns);
// The latest time of that clock at which such a change can have come. It is not after now.
std::uint64_t latest_time_of(std::int64_t file_time_ns);

}  // namespace perftally
