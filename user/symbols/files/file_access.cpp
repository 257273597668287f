#include "symbols/files/file_access.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace perftally {
namespace {

// Also returns false if the path has no symlink, because it must then have changed since it was
// resolved.
bool has_only_links_of(std::filesystem::path path, std::uint32_t owner) {
  bool has_link = false;
  for (; path.has_relative_path(); path = path.parent_path()) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISLNK(status.st_mode)) continue;
    if (status.st_uid != owner && !is_trusted_user(status.st_uid)) return false;
    has_link = true;
  }
  return has_link;
}

}  // namespace

bool is_trusted_user(std::uint32_t user) {
  return user == 0 || user == geteuid();
}

bool is_world_readable(int fd, int root) {
  struct stat status {};
  const auto try_path = [&](const std::string& path) {
    return fstatat(root, ((root < 0 ? "/" : "./") + path).c_str(), &status, 0) == 0;
  };
  std::filesystem::path path = path_of(fd);
  // A path from another mount namespace may name a different file in this one.
  if (!try_path(path) || (status.st_mode & S_IROTH) == 0 ||
      !stamp_of(fd).same_file({.device = status.st_dev, .inode = status.st_ino}))
    return false;
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (!try_path(path) || (status.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

Fd open_checked(const std::string& path) {
  const Fd path_fd = open_regular_path(path);
  if (!path_fd) return {};
  std::error_code error;
  const bool is_safe =
      path_of(path_fd.get()) == std::filesystem::absolute(path, error).lexically_normal() ||
      is_world_readable(path_fd.get()) || has_only_links_of(path, stamp_of(path_fd.get()).owner);
  return is_safe ? open_for_reading(path_fd) : Fd();
}

}  // namespace perftally
