// Runs the built perftally, and the fixtures of tests that need the kernel.
#pragma once

#include <gtest/gtest.h>

#include "support/process.h"
#include "support/results.h"

namespace perftally::test {

inline constexpr const char* kPerftally = PERFTALLY_BINARY;
inline constexpr const char* kWorkload = WORKLOAD_BINARY;
inline constexpr const char* kGroup = "{cpu-clock,page-faults,context-switches}:S";

struct Measurement {
  Outcome outcome;
  // One, or one for each interval.
  std::vector<Result> results;
  std::vector<Truth> truth;

  const Result& result() const { return results.at(0); }
  // Throws unless exactly one thread has that role.
  const Truth& thread(const std::string& role) const;
};

// `options` begin with `record` or `stat`. `launcher` is a program that starts perftally.
Measurement measure(const Words& options, const Words& command, const Words& launcher = {});
Words workload(const Words& arguments);

testing::AssertionResult contains(const std::string& text, const std::string& part);

// Time that the hypervisor took from all CPUs since boot, rounded down to a tick. A guest's
// getrusage leaves it out, and perf's clocks do not.
std::int64_t stolen_ns();

// Whether this is a guest of tests/lab/run.sh.
bool in_lab();
// `threads`, or a twentieth of them in the lab, where each takes about 10 ms to emulate.
std::size_t affordable(std::size_t threads);
// A workload of short threads that come and go. It pauses in the lab, where it would otherwise take
// most of the one emulator that all CPUs share.
Words churn(std::size_t threads, int at_once);

// Skips without the rights to load BPF and to count whole CPUs; in CI it fails instead. Also skips
// a test that forces `inherit` on an old kernel, where that cannot be exact.
class KernelTest : public testing::Test {
 protected:
  void SetUp() override;
  virtual std::string forced_engine() const { return {}; }
};

// One way to get exact rows.
struct Way {
  std::string name;
  std::string command;
  std::string engine;
};

// Runs once for each way.
class ExactTest : public KernelTest, public testing::WithParamInterface<Way> {
 protected:
  std::string forced_engine() const override { return GetParam().engine; }
  // With kGroup as the events.
  static Words options(const Words& more = {});
};

std::vector<Way> exact_ways();
std::string way_name(const testing::TestParamInfo<Way>& info);
std::ostream& operator<<(std::ostream& stream, const Way& way);

bool inherit_is_exact();

}  // namespace perftally::test
