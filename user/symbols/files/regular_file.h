// Safely opens files at paths that other users control, and detects whether a file has changed.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace perftally {

// The fields of stat() that identify one version of a file.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  // Both are wall-clock times. The ctime also changes when the file is renamed or deleted.
  std::int64_t mtime_ns = 0;
  std::int64_t ctime_ns = 0;
  std::uint32_t owner = 0;
  bool is_deleted = false;

  bool operator==(const FileStamp&) const = default;
  bool same_file(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  bool same_contents(const FileStamp& other) const {
    return same_file(other) && size == other.size && mtime_ns == other.mtime_ns;
  }
};

FileStamp stamp_of(int fd);
// Returns nothing unless the path is a regular file.
std::optional<FileStamp> stamp_at(const std::string& path, int dir = AT_FDCWD,
                                  bool follows_link = true);

// The kernel allocates the lowest free file descriptor, so a new one shows whether plenty are left.
bool has_spare_fds(const Fd& newest);

// Opens a regular file for reading, and never a FIFO or a device. Returns an empty Fd on failure,
// but throws if file descriptors have run out. Without `follows_link`, it also refuses a hard link
// to a file that is not world-readable.
Fd open_regular(const std::string& path, int dir = AT_FDCWD, bool follows_link = true);

// These do the same in two steps. The first returns an O_PATH descriptor, so that the caller can
// check the file before opening it. With a `root`, neither the path nor its symlinks can leave that
// directory.
Fd open_regular_path(const std::string& path, int root = -1);
Fd open_for_reading(const Fd& path_fd);

// Returns the path without symlinks, as seen in the file's own mount namespace.
std::string path_of(int fd);

// Returns whether the directory is the root of a mount namespace, and not only of a chroot.
bool is_namespace_root(int dir);
// Returns false if the file is on our root mount, or if `root` is a container's root directory and
// the file is on that directory's mount. Any other mount can be unmounted.
bool can_be_unmounted(int fd, int root);

struct Extent {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// Returns the first range of data, as opposed to a hole, at or after `offset`.
std::optional<Extent> next_extent(int fd, std::uint64_t offset);
bool stores_at_least(int fd, std::uint64_t bytes);

// Returns fewer bytes at the end of the file or after an error.
std::string read_at(int fd, std::uint64_t offset, std::size_t size);

}  // namespace perftally
