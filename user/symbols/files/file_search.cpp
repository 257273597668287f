#include "symbols/files/file_search.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "symbols/files/file_time.h"
#include "symbols/process/mappings.h"

namespace perftally {
namespace {

bool is_same_inode(const std::string& one, const char* other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Fd foreign_root(std::span<const Tid> tasks) {
  for (const Tid task : tasks) {
    const std::string dir = fmt::format("/proc/{}/", raw(task));
    if (is_same_inode(dir + "ns/mnt", "/proc/self/ns/mnt") && is_same_inode(dir + "root", "/"))
      return {};
    if (Fd root{open((dir + "root").c_str(), O_PATH | O_CLOEXEC)}) return root;
  }
  return {};
}

bool may_predate(std::int64_t mapped_at, const FileStamp& stamp, bool is_in_use) {
  if (stamp.ctime_ns <= mapped_at) return true;
  // The mtime can be set back, so trust it only if something else explains the newer ctime.
  if (stamp.mtime_ns <= mapped_at && (is_in_use || stamp.is_deleted)) return true;
  // A time in the future comes from another clock, such as a file server's.
  return is_in_use && stamp.ctime_ns > wall_time_of(kernel_now_ns());
}

// Returns false if the file system shows that the inode number has been reused.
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

}  // namespace

FoundFile find_mapped_file(const MappingRecord& mapping, std::uint64_t time_ns,
                           std::span<const Tid> tasks) {
  const std::int64_t mapped_at = wall_time_of(time_ns);
  const auto try_path = [&](const std::string& path, bool is_in_use = false) -> FoundFile {
    Fd file = open_regular(path);
    if (!file || !is_mapped_inode(file.get(), mapping)) return {};
    const FileStamp stamp = stamp_of(file.get());
    if (!may_predate(mapped_at, stamp, is_in_use)) return {};
    return {std::move(file), stamp, foreign_root(tasks)};
  };
  const std::string process = fmt::format("/proc/{}", raw(tasks.front()));
  const std::string path = plain_path(mapping);
  // Only root may follow these links.
  if (FoundFile found = try_path(link_to_mapped_file(tasks.front(), mapping), true)) return found;
  for (const Tid task : tasks)
    if (FoundFile found = try_path(fmt::format("/proc/{}/root{}", raw(task), path))) return found;
  if (FoundFile found = try_path(path)) return found;
  if (FoundFile found = try_path(process + "/exe", true)) return found;
  if (path == mapping.path) return {};
  // The path may really end in " (deleted)".
  if (FoundFile found = try_path(fmt::format("{}/root{}", process, mapping.path))) return found;
  for (const auto& [link, target] : open_fds_of(tasks.front()))
    if (target == mapping.path)
      if (FoundFile found = try_path(link, true)) return found;
  return {};
}

bool is_still_as_mapped(const FoundFile& found, const MappingRecord& mapping, std::uint64_t time_ns,
                        Tid task) {
  const FileStamp& stamp = found.stamp;
  if (!stamp_of(found.file.get()).same_contents(stamp)) return false;
  const bool has_changed_since = stamp.ctime_ns > wall_time_of(time_ns);
  if (is_certainly_before(has_changed_since ? stamp.mtime_ns : stamp.ctime_ns, time_ns))
    return true;
  // Try map_files first. It is faster, and a short-lived process may exit at any moment.
  if (const auto mapped = stamp_at(link_to_mapped_file(task, mapping));
      mapped && mapped->same_file(stamp))
    return true;
  bool is_in_use = false;
  for_each_mapping(task, [&](const MappingRecord& now) {
    is_in_use |= now.start < mapping.start + mapping.size && mapping.start < now.start + now.size &&
                 is_mapped_inode(found.file.get(), now);
  });
  return is_in_use;
}

std::string link_to_mapped_file(Tid task, const MappingRecord& mapping) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", raw(task), mapping.start,
                     mapping.start + mapping.size);
}

std::vector<std::pair<std::string, std::string>> open_fds_of(Tid task) {
  constexpr std::size_t kMaxFds = 256;
  std::vector<std::pair<std::string, std::string>> links;
  std::error_code error;
  std::filesystem::directory_iterator next(fmt::format("/proc/{}/fd", raw(task)), error);
  for (; links.size() < kMaxFds && next != end(next); next.increment(error))
    links.emplace_back(next->path(), std::filesystem::read_symlink(next->path(), error));
  return links;
}

bool has_exited(Pid pid) {
  return getpgid(raw(pid)) < 0 && errno == ESRCH;
}

bool is_on_mapped_device(const FileStamp& stamp, const MappingRecord& mapping) {
  return stamp.device == makedev(mapping.major, mapping.minor);
}

bool is_mapped_inode(int fd, const MappingRecord& mapping) {
  const FileStamp stamp = stamp_of(fd);
  if (is_on_mapped_device(stamp, mapping))
    return stamp.inode == mapping.inode && has_generation(fd, mapping.generation);
  struct statfs system {};
  if (fstatfs(fd, &system) != 0) return false;
  // overlayfs reports its own device numbers, and may put a layer number into an inode's top bits.
  if (system.f_type == OVERLAYFS_SUPER_MAGIC)
    return static_cast<std::uint32_t>(stamp.inode) == static_cast<std::uint32_t>(mapping.inode);
  // btrfs reports each subvolume as an anonymous device, which differs from the device in the
  // records.
  return major(stamp.device) == 0 && system.f_type != TMPFS_MAGIC && stamp.inode == mapping.inode &&
         has_generation(fd, mapping.generation);
}

}  // namespace perftally
