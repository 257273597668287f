// Finds the binaries in which unwinding by frame pointers seems to have ended early.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/profile/profile.h"

namespace perftally {

struct CutStacks {
  // Of the samples that have a stack in user mode.
  unsigned percent = 0;
  // The few in which most of those end, by their names.
  std::vector<std::string> binaries;
};

// Empty unless many stacks look cut short.
std::optional<CutStacks> find_cut_stacks(const Profile& profile);

}  // namespace perftally
