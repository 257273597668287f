#include "symbols/files/trust.h"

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

bool is_public(int fd, int root) {
  struct stat status {};
  const auto look_at = [&](const std::string& path) {
    return fstatat(root, ((root < 0 ? "/" : "./") + path).c_str(), &status, 0) == 0;
  };
  std::filesystem::path path = path_of(fd);
  // A path from another mount namespace may name a different file in this one.
  if (!look_at(path) || (status.st_mode & S_IROTH) == 0 ||
      !stamp_of(fd).same_file({.device = status.st_dev, .inode = status.st_ino}))
    return false;
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (!look_at(path) || (status.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

Fd open_unless_misled(const std::string& path) {
  const Fd place = find_regular(path);
  if (!place) return {};
  std::error_code error;
  const bool is_meant =
      path_of(place.get()) == std::filesystem::absolute(path, error).lexically_normal() ||
      is_public(place.get()) || has_only_links_of(path, stamp_of(place.get()).owner);
  return is_meant ? open_found(place) : Fd();
}

}  // namespace perftally
