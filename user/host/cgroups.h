// Finds the cgroup v2 hierarchy among the caller's mounts, and parses the cgroups that users name
// in options.
#pragma once

#include <optional>

#include "model/cgroup.h"

namespace perftally {

inline constexpr std::size_t kMaxChosenCgroups = 4096;

// Where the hierarchy is mounted. That is not always /sys/fs/cgroup.
struct CgroupMount {
  std::string directory;
  // The cgroup that is mounted at `directory`.
  CgroupPath root;

  // Of several mounts, picks the one that shows the largest part of the hierarchy.
  static std::optional<CgroupMount> find(std::string_view mountinfo);
  static std::optional<CgroupMount> find();

  bool has(const CgroupPath& path) const;
  // Returns all cgroups that exist now.
  std::vector<CgroupPath> list() const;
};

// Adds the cgroups in `text`, separated by commas or newlines, to `choice`. A cgroup may be given
// by its path in the hierarchy, by its directory, or by its line in /proc/PID/cgroup.
void choose_cgroups(std::string_view option, std::string_view text, bool takes_patterns,
                    CgroupSelection& choice);

// Throws unless each of the paths is a cgroup now, so that a typo is an error and not a count of 0.
void require_cgroups(const CgroupSelection& choice);

}  // namespace perftally
