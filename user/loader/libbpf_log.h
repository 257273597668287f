// Catches what libbpf would print, so that it can be shown when it explains a failure.
#pragma once

#include <string>

namespace perftally {

// Returns libbpf's warnings on this thread since the last call. From the first call on, libbpf
// prints nothing itself.
std::string take_libbpf_log();

}  // namespace perftally
