#include "host/cgroups.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "perftally/abi.h"

namespace perftally {
namespace {

// mountinfo writes a space as \040.
std::string without_octal_escapes(std::string_view field) {
  std::string text;
  for (std::size_t at = 0; at < field.size(); ++at) {
    const auto code = field[at] == '\\' ? parse_digits(field.substr(at + 1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[at];
    if (code) at += 3;
  }
  return text;
}

std::string directory_of(const CgroupMount& mount, const CgroupPath& path) {
  return mount.directory + std::string(relative_to_namespace(mount.root, path).view());
}

CgroupPath path_at(const CgroupMount& mount, std::string_view directory) {
  return normalize_cgroup_path(
      fmt::format("{}/{}", mount.root.view(), directory.substr(mount.directory.size())));
}

CgroupPath parse_cgroup_argument(std::string_view word, const std::optional<CgroupMount>& mount) {
  if (word.starts_with("0::")) return normalize_cgroup_path(word.substr(3));
  CgroupPath path = normalize_cgroup_path(word);
  if (mount && word.starts_with('/') && CgroupPath(mount->directory).contains(path) &&
      !mount->has(path))
    return path_at(*mount, path.view());
  return path;
}

std::string hint_for_missing(const CgroupMount& mount, const CgroupPath& missing) {
  const std::string_view wanted = missing.view();
  std::vector<std::string> paths;
  for (const CgroupPath& path : mount.list()) {
    if (path.view().ends_with(wanted)) return fmt::format("did you mean {}?", path.view());
    paths.emplace_back(path.view());
  }
  if (std::string hint = suggest(wanted, paths); !hint.empty()) return hint;
  return fmt::format(
      "name a directory below {}; /proc/PID/cgroup shows a process's cgroup after 0::",
      mount.directory);
}

}  // namespace

std::optional<CgroupMount> CgroupMount::find(std::string_view mountinfo) {
  std::optional<CgroupMount> best;
  for (const std::string_view line : split(mountinfo, "\n")) {
    const std::vector<std::string_view> fields = split(line, " ");
    if (line.find(" - cgroup2 ") == std::string_view::npos || fields.size() < 5) continue;
    CgroupMount mount{without_octal_escapes(fields[4]),
                      normalize_cgroup_path(without_octal_escapes(fields[3]))};
    // If a mount's root lies above our cgroup namespace, the path from there down to the
    // namespace's root is unknown.
    if (!CgroupPath("/").contains(mount.root)) continue;
    if (!best || mount.root.view().size() < best->root.view().size()) best = std::move(mount);
  }
  return best;
}

std::optional<CgroupMount> CgroupMount::find() {
  return find(read_text("/proc/self/mountinfo").value_or(""));
}

// A cgroup below a directory that we may not read is assumed to exist.
bool CgroupMount::has(const CgroupPath& path) const {
  std::error_code error;
  return root.contains(path) && (std::filesystem::is_directory(directory_of(*this, path), error) ||
                                 error == std::errc::permission_denied);
}

std::vector<CgroupPath> CgroupMount::list() const {
  std::vector<CgroupPath> paths{root};
  for (std::size_t next = 0; next < paths.size(); ++next) {
    // A cgroup may be removed during the walk, so errors are ignored.
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory_of(*this, paths[next]), error), end;
         entry != end; entry.increment(error))
      if (entry->is_directory(error)) paths.push_back(path_at(*this, entry->path().native()));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

void choose_cgroups(std::string_view option, std::string_view text, bool takes_patterns,
                    CgroupSelection& choice) {
  const std::vector<std::string_view> words = split(text, ",\n");
  if (words.empty())
    throw Error(fmt::format("{} names no cgroup", option), "give a path such as system.slice");
  if (choice.paths.size() + choice.patterns.size() + words.size() > kMaxChosenCgroups)
    throw Error(fmt::format("{} takes at most {}", option, count_of(kMaxChosenCgroups, "cgroup")),
                "name a common ancestor, and add --by cgroup");

  const std::optional<CgroupMount> mount = CgroupMount::find();
  for (const std::string_view word : words) {
    const CgroupPath path = parse_cgroup_argument(word, mount);
    // perf treats a name with any of these characters as a regular expression.
    if (takes_patterns && word.find_first_of("{}[]()|*+?^$") != std::string_view::npos &&
        !(mount && mount->has(path))) {
      const std::size_t slash = word.starts_with("^/") ? 1 : 0;
      const bool from_root = word[slash] == '/';
      choice.patterns.push_back(from_root ? "^" + std::string(word.substr(slash + 1))
                                          : std::string(word));
      continue;
    }
    // A cgroup outside our namespace, such as /../x, can be a row but not a target.
    if (!CgroupPath("/").contains(path))
      throw Error(fmt::format("'{}' is outside perftally's cgroup namespace", word),
                  "run perftally on the host");
    if (path.view().size() >= PT_CGROUP_PATH_SIZE - 1)
      throw Error(fmt::format("the path of a cgroup may have at most {} bytes, and one has {}",
                              PT_CGROUP_PATH_SIZE - 2, path.view().size()),
                  "name one of its ancestors");
    choice.paths.push_back(path);
    choice.spellings.emplace_back(word);
  }
}

void require_cgroups(const CgroupSelection& choice) {
  if (choice.paths.empty()) return;
  const std::optional<CgroupMount> mount = CgroupMount::find();
  if (!mount)
    throw Error("cgroup v2 is not mounted here, and perftally does not count by cgroup v1",
                "mount it, as with `mount -t cgroup2 none /sys/fs/cgroup/unified`");
  for (const CgroupPath& path : choice.paths)
    if (!mount->has(path))
      throw Error(fmt::format("there is no cgroup {}", path.view()),
                  hint_for_missing(*mount, path));
}

}  // namespace perftally
