#include "symbols/file_search.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <filesystem>

#include "symbols/mappings.h"

namespace perftally {
namespace {

bool lead_to_one_file(const std::string& one, const char* other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Fd foreign_root(std::span<const Tid> tasks) {
  for (const Tid task : tasks) {
    const std::string folder = fmt::format("/proc/{}/", raw(task));
    if (lead_to_one_file(folder + "ns/mnt", "/proc/self/ns/mnt") &&
        lead_to_one_file(folder + "root", "/"))
      return {};
    if (Fd root{open((folder + "root").c_str(), O_PATH | O_CLOEXEC)}) return root;
  }
  return {};
}

class Search {
 public:
  Search(const MappingRecord& mapping, std::uint64_t time_ns)
      : mapping_(mapping), mapped_at_(wall_time_of(time_ns)) {}

  Fd run(std::span<const Tid> tasks) const {
    const std::string process = fmt::format("/proc/{}", raw(tasks.front()));
    const std::string path = plain_path(mapping_);
    // Only root may follow these links.
    if (Fd file = look_at(fmt::format("{}/map_files/{:x}-{:x}", process, mapping_.start,
                                      mapping_.start + mapping_.size),
                          true))
      return file;
    for (const Tid task : tasks)
      if (Fd file = look_at(fmt::format("/proc/{}/root{}", raw(task), path))) return file;
    if (Fd file = look_at(path)) return file;
    if (Fd file = look_at(process + "/exe", true)) return file;
    if (path == mapping_.path) return {};
    // The path may really end in " (deleted)".
    if (Fd file = look_at(fmt::format("{}/root{}", process, mapping_.path))) return file;
    return among_descriptors(process);
  }

 private:
  Fd look_at(const std::string& path, bool is_in_use = false) const {
    Fd file = open_regular(path);
    if (!file || !is_mapped_inode(file.get(), mapping_)) return {};
    const FileStamp stamp = stamp_of(file.get());
    if (stamp.touched_ns <= mapped_at_) return file;
    // The time of writing can be set back, so it counts only if there is another explanation.
    if (stamp.written_ns <= mapped_at_ && (is_in_use || stamp.is_deleted)) return file;
    // Times that are yet to come are those of another clock, such as a file server's.
    if (is_in_use && stamp.touched_ns > wall_time_of(kernel_now_ns())) return file;
    return {};
  }

  Fd among_descriptors(const std::string& process) const {
    constexpr int kMostDescriptors = 256;
    std::error_code error;
    std::filesystem::directory_iterator next(process + "/fd", error);
    for (int i = 0; i < kMostDescriptors && next != end(next); ++i, next.increment(error))
      if (std::filesystem::read_symlink(next->path(), error).native() == mapping_.path)
        if (Fd file = look_at(next->path(), true)) return file;
    return {};
  }

  const MappingRecord& mapping_;
  std::int64_t mapped_at_;
};

}  // namespace

FoundFile find_mapped_file(const MappingRecord& mapping, std::uint64_t time_ns,
                           std::span<const Tid> tasks) {
  FoundFile found{Search(mapping, time_ns).run(tasks)};
  if (found.file) found.root = foreign_root(tasks);
  return found;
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
  // An overlay shows devices of its own, and may put the number of a layer into an inode's top
  // bits.
  if (system.f_type == OVERLAYFS_SUPER_MAGIC)
    return static_cast<std::uint32_t>(stamp.inode) == static_cast<std::uint32_t>(mapping.inode);
  // Each subvolume of btrfs shows as a device without a driver, which the records know nothing of.
  return major(stamp.device) == 0 && system.f_type != TMPFS_MAGIC && stamp.inode == mapping.inode &&
         has_generation(fd, mapping.generation);
}

}  // namespace perftally
