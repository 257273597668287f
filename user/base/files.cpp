#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/fd.h"
#include "base/resource_limits.h"
#include "base/strings.h"

namespace perftally {
namespace {

struct DirectoryCloser {
  void operator()(DIR* directory) const { closedir(directory); }
};

}  // namespace

std::optional<std::string> read_text(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    throw_if_out_of_fds(path);
    return std::nullopt;
  }
  std::string text;
  std::array<char, 4096> block{};
  for (;;) {
    const ssize_t size = read(file.get(), block.data(), block.size());
    if (size < 0) return std::nullopt;
    if (size == 0) return std::string(trim(text));
    text.append(block.data(), static_cast<std::size_t>(size));
  }
}

std::optional<std::string> read_sysfs_attribute(const std::string& path) {
  const auto text = read_text(path);
  if (!text) return std::nullopt;
  return std::string(trim(std::string_view(*text).substr(0, text->find('\0'))));
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, DirectoryCloser> directory(opendir(path.c_str()));
  if (!directory) {
    throw_if_out_of_fds(path);
    return names;
  }
  while (const dirent* entry = readdir(directory.get()))
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace perftally
