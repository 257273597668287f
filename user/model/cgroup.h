// The name of a cgroup, and the cgroups that a user asks for.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

// A path in the cgroup v2 hierarchy, such as "/system.slice/cron.service". It is all that tells two
// cgroups apart: one that is removed and made again stays the same. Copies share the text.
class CgroupPath {
 public:
  CgroupPath() = default;
  explicit CgroupPath(std::string_view text);

  // Empty if it names none.
  std::string_view view() const { return shared_ ? shared_->text : std::string_view(); }
  std::size_t hash() const { return shared_ ? shared_->hash : 0; }
  // Whether the other is this cgroup, or below it.
  bool holds(const CgroupPath& other) const;

  bool operator==(const CgroupPath& other) const {
    return shared_ == other.shared_ || view() == other.view();
  }
  bool operator<(const CgroupPath& other) const { return view() < other.view(); }

 private:
  struct Shared {
    std::string text;
    std::size_t hash;
  };

  std::shared_ptr<const Shared> shared_;
};

// Each stands for itself and for all below it, also for those that are made later.
struct CgroupChoice {
  std::vector<CgroupPath> paths;
  // How the user wrote each of those.
  std::vector<std::string> spellings;
  // Basic regular expressions, as perf has them. They are sought in a path without its first slash.
  std::vector<std::string> patterns;
  // A row by cgroup is that of the nearest chosen one above. Otherwise each cgroup has its own.
  bool gathers = false;

  bool any() const { return !paths.empty() || !patterns.empty(); }
  // The kernel cannot match a pattern, so with one all tasks are counted.
  bool confines() const { return !paths.empty() && patterns.empty(); }
};

// Finds the row of a cgroup.
class CgroupMatcher {
 public:
  // Throws if a pattern is faulty.
  explicit CgroupMatcher(const CgroupChoice& choice);

  bool is_chosen(const CgroupPath& path) const;
  // What is below none of the chosen is gathered in the root.
  CgroupPath row_of(const CgroupPath& path) const;

 private:
  struct Pattern;

  // In order.
  std::vector<CgroupPath> paths_;
  std::vector<std::shared_ptr<const Pattern>> patterns_;
  bool gathers_;
};

// "/a/b" for "a//b/" or "./a/b".
CgroupPath tidy_cgroup_path(std::string_view text);
// The path as it looks from a cgroup namespace with that root. Outside of it, that is "/../a".
CgroupPath seen_from(const CgroupPath& root, const CgroupPath& path);

}  // namespace perftally
