#include "symbols/files/regular_file.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "base/clock.h"
#include "base/resource_limits.h"

namespace perftally {
namespace {

Fd if_regular(long result, const std::string& path, bool may_be_link = true) {
  Fd path_fd(static_cast<int>(result));
  if (!path_fd) throw_if_out_of_fds(path);
  struct stat status {};
  if (!path_fd || fstat(path_fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (!may_be_link && status.st_nlink > 1 && (status.st_mode & S_IROTH) == 0) return {};
  return path_fd;
}

FileStamp stamp_from(const struct stat& status) {
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = static_cast<std::uint64_t>(status.st_size),
          .mtime_ns = static_cast<std::int64_t>(to_ns(status.st_mtim)),
          .ctime_ns = static_cast<std::int64_t>(to_ns(status.st_ctim)),
          .owner = status.st_uid,
          .is_deleted = status.st_nlink == 0};
}

std::optional<std::uint64_t> mount_of(int dir, const char* path) {
  struct statx status {};
  if (statx(dir, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) != 0 ||
      (status.stx_mask & STATX_MNT_ID) == 0)
    return std::nullopt;
  return status.stx_mnt_id;
}

}  // namespace

FileStamp stamp_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? stamp_from(status) : FileStamp();
}

std::optional<FileStamp> stamp_at(const std::string& path, int dir, bool follows_link) {
  struct stat status {};
  if (fstatat(dir, path.c_str(), &status, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode))
    return std::nullopt;
  return stamp_from(status);
}

bool has_spare_fds(const Fd& newest) {
  return static_cast<std::uint64_t>(newest.get()) < soft_limit(RLIMIT_NOFILE) / 4 * 3;
}

Fd open_regular(const std::string& path, int dir, bool follows_link) {
  const int flags = O_PATH | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW);
  return open_for_reading(if_regular(openat(dir, path.c_str(), flags), path, follows_link));
}

Fd open_regular_path(const std::string& path, int root) {
  if (root < 0) return if_regular(open(path.c_str(), O_PATH | O_CLOEXEC), path);
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  return if_regular(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how), path);
}

Fd open_for_reading(const Fd& path_fd) {
  if (!path_fd) return {};
  // Without O_NONBLOCK, another process's lease would block the call.
  Fd file(open(fd_path(path_fd.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) throw_if_out_of_fds(path_of(path_fd.get()));
  return file;
}

std::string path_of(int fd) {
  std::error_code error;
  return std::filesystem::read_symlink(fd_path(fd), error);
}

bool is_namespace_root(int dir) {
  return dir >= 0 && path_of(dir) == "/";
}

bool can_be_unmounted(int fd, int root) {
  const std::optional<std::uint64_t> mount = mount_of(fd, "");
  if (!mount) return true;
  return mount != mount_of(AT_FDCWD, "/") &&
         !(is_namespace_root(root) && mount == mount_of(root, ""));
}

std::optional<Extent> next_extent(int fd, std::uint64_t offset) {
  const off_t start = lseek(fd, static_cast<off_t>(offset), SEEK_DATA);
  const off_t end = start < 0 ? start : lseek(fd, start, SEEK_HOLE);
  if (end <= start) return std::nullopt;
  return Extent{static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(end)};
}

bool stores_at_least(int fd, std::uint64_t bytes) {
  for (std::uint64_t stored = 0, offset = 0; stored < bytes;) {
    const std::optional<Extent> extent = next_extent(fd, offset);
    if (!extent) return false;
    stored += extent->end - extent->start;
    offset = extent->end;
  }
  return true;
}

std::string read_at(int fd, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(fd, &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (got <= 0) break;
    done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

}  // namespace perftally
