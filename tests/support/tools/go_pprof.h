// Runs `go tool pprof`, the reference reader for the pprof files that perftally writes.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <map>

#include "support/process.h"

namespace perftally::test {

struct PprofTop {
  std::int64_t total = 0;
  std::string first;
  // By function.
  std::map<std::string, std::int64_t> flat;
  std::map<std::string, std::int64_t> cumulative;
};

// A mixin for test fixtures.
class GoPprof {
 protected:
  // Call this from SetUp(). It skips the test if Go is missing.
  void require_go() const;

  // Runs `go` with its home and cache in the temporary directory, and without network access.
  Outcome go(const Words& arguments) const;
  // Returns its output, and expects it to succeed without a warning.
  std::string pprof(const Words& arguments) const;
  // Clocks are in nanoseconds.
  PprofTop top(const std::string& path, const std::string& type, const Words& more = {}) const;

  TempDir folder;
};

}  // namespace perftally::test
