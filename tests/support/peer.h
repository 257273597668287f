// The version of perf that tests hold perftally against.
#pragma once

#include <string>

namespace perftally::test {

// scripts/test.sh puts it into the build folder.
std::string perf_612();

// For a fixture's SetUp(). Skips the test without it; in CI it fails instead.
void require_perf_612();

}  // namespace perftally::test
