// Detects stacks that frame-pointer unwinding truncated, so that a warning can name the binaries
// that lack frame pointers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/profile/profile.h"

namespace perftally {

struct TruncatedStacks {
  // The share of truncated stacks among the samples that have a user-mode stack.
  unsigned percent = 0;
  // The names of the few binaries in which most of those stacks end.
  std::vector<std::string> binaries;
};

// Returns nothing unless a fifth of the user stacks do not reach the start of a thread.
std::optional<TruncatedStacks> find_truncated_stacks(const Profile& profile);

}  // namespace perftally
