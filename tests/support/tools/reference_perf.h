// Finds perf 6.12, the reference with which tests compare perftally's output.
#pragma once

#include <string>

namespace perftally::test {

// Returns its path. scripts/test.sh downloads it into the build directory.
std::string perf_612();

// Call this from SetUp(). It skips the test if that perf is missing.
void require_perf_612();

}  // namespace perftally::test
