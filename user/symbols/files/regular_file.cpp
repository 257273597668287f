#include "symbols/files/regular_file.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/clock.h"
#include "base/resource_limits.h"
#include "host/tasks.h"

namespace perftally {
namespace {

std::int64_t ns_of(const timespec& time) {
  // A file's time can be anything, so this may wrap.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * kNsPerSecond +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

Fd if_regular(long result, const std::string& path, bool may_be_link = true) {
  Fd path_fd(static_cast<int>(result));
  if (!path_fd) throw_if_out_of_fds(path);
  struct stat status {};
  if (!path_fd || fstat(path_fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (!may_be_link && status.st_nlink > 1 && (status.st_mode & S_IROTH) == 0) return {};
  return path_fd;
}

std::string link_of(int fd) {
  return fmt::format("/proc/self/fd/{}", fd);
}

FileStamp stamp_from(const struct stat& status) {
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = static_cast<std::uint64_t>(status.st_size),
          .mtime_ns = ns_of(status.st_mtim),
          .ctime_ns = ns_of(status.st_ctim),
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

// Returns how much later than its timestamp a change to a file may have happened.
std::int64_t lag_of(std::int64_t file_time_ns) {
  // File timestamps come from a clock that advances in ticks. It lags by up to two ticks, and by
  // five more while the timekeeping CPU stalls. This covers all seven at 250 Hz, and two at 100 Hz.
  constexpr auto kLagNs = static_cast<std::int64_t>(30 * kNsPerMs);
  constexpr auto kSecondNs = static_cast<std::int64_t>(kNsPerSecond);
  // Some file systems then round to one or two seconds.
  return kLagNs + (file_time_ns % kSecondNs == 0 ? 2 * kSecondNs : 0);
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
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<rlim_t>(newest.get()) < limit.rlim_cur / 4 * 3;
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
  Fd file(open(link_of(path_fd.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) throw_if_out_of_fds(path_of(path_fd.get()));
  return file;
}

std::string path_of(int fd) {
  std::error_code error;
  return std::filesystem::read_symlink(link_of(fd), error);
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

bool has_generation(int fd, std::uint64_t generation) {
  struct statfs system {};
  if (generation == 0 || fstatfs(fd, &system) != 0) return true;
  // Other file systems may return a number that differs from the one in the kernel's records.
  if (system.f_type != EXT4_SUPER_MAGIC && system.f_type != XFS_SUPER_MAGIC &&
      system.f_type != BTRFS_SUPER_MAGIC)
    return true;
  long found = 0;
  if (ioctl(fd, FS_IOC_GETVERSION, &found) != 0) return true;
  return static_cast<std::uint32_t>(found) == static_cast<std::uint32_t>(generation);
}

std::uint64_t kernel_now_ns() {
  static const RecordClock clock;
  return clock.now_ns();
}

std::int64_t wall_time_of(std::uint64_t time_ns) {
  // In this order, a delay between the two clock reads cannot make a file seem newer than its
  // mapping.
  const auto age = static_cast<std::int64_t>(kernel_now_ns() - time_ns);
  timespec wall{};
  clock_gettime(CLOCK_REALTIME, &wall);
  return ns_of(wall) - age;
}

bool is_certainly_before(std::int64_t file_time_ns, std::uint64_t time_ns) {
  return file_time_ns < wall_time_of(time_ns) - lag_of(file_time_ns);
}

std::uint64_t latest_time_of(std::int64_t file_time_ns) {
  const std::int64_t bound_ns = wall_time_of(kernel_now_ns()) - lag_of(file_time_ns);
  const std::uint64_t now = kernel_now_ns();
  if (file_time_ns >= bound_ns) return now;
  return now - std::min(now, static_cast<std::uint64_t>(bound_ns) -
                                 static_cast<std::uint64_t>(file_time_ns));
}

}  // namespace perftally
