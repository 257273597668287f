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

// A stack is truncated if it ends before the entry point of its thread. Returns a result only if at
// least 20 samples, and at least a fifth of those with a user-mode stack, are truncated.
std::optional<TruncatedStacks> find_truncated_stacks(const Profile& profile);

}  // namespace perftally
