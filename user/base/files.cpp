#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/fd.h"
#include "base/resource_limits.h"
#include "base/strings.h"

namespace perftally {

std::optional<std::string> read_text(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    throw_if_out_of_fds(path);
    return std::nullopt;
  }
  std::string text;
  if (read_all(file.get(), text) != 0) return std::nullopt;
  return std::string(trim(text));
}

std::optional<std::string> read_sysfs_attribute(const std::string& path) {
  const auto text = read_text(path);
  if (!text) return std::nullopt;
  return std::string(trim(std::string_view(*text).substr(0, text->find('\0'))));
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) {
    throw_if_out_of_fds(path);
    return names;
  }
  while (const dirent* entry = readdir(directory.get()))
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  std::ranges::sort(names);
  return names;
}

std::string read_input(const std::string& path, const std::string& name, std::size_t max_mib,
                       const std::string& too_large_hint) {
  const std::string action = "cannot read " + name;
  const Fd file = checked_fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                             action);
  const std::size_t limit = max_mib << 20U;
  const auto require_within_limit = [&](std::size_t size) {
    if (size > limit)
      throw Error(fmt::format("{} is larger than {} MiB", name, max_mib), too_large_hint);
  };
  if (struct stat status{}; fstat(file.get(), &status) == 0)
    require_within_limit(static_cast<std::size_t>(status.st_size));
  std::string text;
  int code = 0;
  // Standard input may be a pipe that another process has made non-blocking.
  while ((code = read_all(file.get(), text, limit)) == EAGAIN) is_ready(file.get(), POLLIN, -1);
  if (code != 0) throw system_error(action, code);
  require_within_limit(text.size());
  return text;
}

}  // namespace perftally
