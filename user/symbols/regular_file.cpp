#include "symbols/regular_file.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/tasks.h"

namespace perftally {
namespace {

std::int64_t ns_of(const timespec& time) {
  // A file's time can be anything, so this may wrap.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * kNsPerSecond +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

}  // namespace

FileStamp stamp_of(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return {};
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = static_cast<std::uint64_t>(status.st_size),
          .written_ns = ns_of(status.st_mtim),
          .touched_ns = ns_of(status.st_ctim),
          .owner = status.st_uid,
          .is_deleted = status.st_nlink == 0};
}

Fd open_regular(const std::string& path, int folder, bool follows_link) {
  const Fd place(
      openat(folder, path.c_str(), O_PATH | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW)));
  struct stat status {};
  if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // Without O_NONBLOCK, another process's lease would hold the call up.
  return Fd(open(fmt::format("/proc/self/fd/{}", place.get()).c_str(),
                 O_RDONLY | O_CLOEXEC | O_NONBLOCK));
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
  // Others may answer with a number that is not the one in the kernel's records.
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
  // In this order, a delay between the two cannot make a file seem newer than its mapping.
  const auto age = static_cast<std::int64_t>(kernel_now_ns() - time_ns);
  timespec wall{};
  clock_gettime(CLOCK_REALTIME, &wall);
  return ns_of(wall) - age;
}

}  // namespace perftally
