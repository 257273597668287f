// Cgroup paths, and the set of cgroups that a user selects with -G or --for-each-cgroup. The ledger
// keys rows by these paths.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

// A path in the cgroup v2 hierarchy, such as "/system.slice/cron.service". The path alone
// identifies a cgroup, so one that is removed and created again continues its row. Copies share the
// text.
class CgroupPath {
 public:
  CgroupPath() = default;
  explicit CgroupPath(std::string_view text);

  // Empty for a default-constructed path.
  std::string_view view() const { return shared_ ? shared_->text : std::string_view(); }
  std::size_t hash() const { return shared_ ? shared_->hash : 0; }
  // Whether `other` is this cgroup or one of its descendants.
  bool contains(const CgroupPath& other) const;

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

// The cgroups that the user selected. Each includes its descendants, also those created later.
struct CgroupSelection {
  std::vector<CgroupPath> paths;
  // Each of `paths` as the user typed it.
  std::vector<std::string> spellings;
  // Basic regular expressions, as in perf. They are matched against a path without its first slash.
  std::vector<std::string> patterns;
  // If set, a cgroup's counts go to the row of its nearest selected ancestor. Otherwise each cgroup
  // has its own row.
  bool merges_descendants = false;

  bool any() const { return !paths.empty() || !patterns.empty(); }
  // Whether BPF can count the selected cgroups alone. BPF cannot match patterns, so it counts all
  // tasks if the selection has a pattern.
  bool filters_in_kernel() const { return !paths.empty() && patterns.empty(); }
};

// Matches cgroups against a selection, and maps each cgroup to the row that gets its counts.
class CgroupMatcher {
 public:
  // Throws if a pattern is invalid.
  explicit CgroupMatcher(const CgroupSelection& selection);

  bool is_chosen(const CgroupPath& path) const;
  // With `merges_descendants`, a cgroup that has no selected ancestor maps to the root.
  CgroupPath row_of(const CgroupPath& path) const;

 private:
  struct Pattern;

  // Sorted.
  std::vector<CgroupPath> paths_;
  std::vector<std::shared_ptr<const Pattern>> patterns_;
  bool merges_descendants_;
};

// Returns "/a/b" for "a//b/" or "./a/b".
CgroupPath normalize_cgroup_path(std::string_view text);
// Returns the path as a cgroup namespace with that root shows it. A path outside the namespace
// looks like "/../a".
CgroupPath relative_to_namespace(const CgroupPath& root, const CgroupPath& path);

}  // namespace perftally
