// The cgroup v2 hierarchy as the caller's mounts show it, and the names that users give to its
// parts.
#pragma once

#include <optional>

#include "model/cgroup.h"

namespace perftally {

inline constexpr std::size_t kMostChosenCgroups = 4096;

// Where the hierarchy is mounted. That is not always /sys/fs/cgroup.
struct CgroupMount {
  std::string folder;
  // The cgroup that the folder is.
  CgroupPath root;

  // Of several mounts, the one that shows the most.
  static std::optional<CgroupMount> find(std::string_view mountinfo);
  static std::optional<CgroupMount> find();

  bool has(const CgroupPath& path) const;
  // All that exist now.
  std::vector<CgroupPath> list() const;
};

// Adds a list with commas or line ends between. A cgroup may be given by its path in the hierarchy,
// by its folder, or by its line in /proc/PID/cgroup.
void choose_cgroups(std::string_view option, std::string_view text, bool takes_patterns,
                    CgroupChoice& choice);

// Throws unless each of the paths is a cgroup now.
void require_cgroups(const CgroupChoice& choice);

}  // namespace perftally
