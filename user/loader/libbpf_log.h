// Captures libbpf's warnings, so that the loader can show them when a load fails.
#pragma once

#include <string>

namespace perftally {

// Returns libbpf's warnings on this thread since the last call. From the first call on, libbpf
// prints nothing itself.
std::string take_libbpf_log();

}  // namespace perftally
