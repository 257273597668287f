// Runs `go tool pprof`, the reader that our pprof files are held against.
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

// A part of a test's fixture.
class GoPprof {
 protected:
  // For SetUp(). Skips without Go; in CI it fails instead.
  void require_go() const;

  // With a home and a cache in the folder, and no network.
  Outcome go(const Words& arguments) const;
  // Returns its output, and expects it to succeed without a warning.
  std::string pprof(const Words& arguments) const;
  // Clocks are in nanoseconds.
  PprofTop top(const std::string& path, const std::string& type, const Words& more = {}) const;

  TempFolder folder;
};

}  // namespace perftally::test
