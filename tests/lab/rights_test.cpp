// What kernel.perf_event_paranoid allows is for the system call to say.
#include "lab/guest.h"

namespace perftally::test {
namespace {

class Paranoid : public GuestTest {};

Outcome record_as(const Words& launcher) {
  return run(launcher +
             Words{kPerftally, "record", "-e", "faults", "--format", "json", "-o", "-", "true"});
}

TEST_F(Paranoid, AtFourRootCountsAndOthersAreToldWhatTheyLack) {
  set_sysctl("perf_event_paranoid", 4);
  const Outcome root = record_as({});
  EXPECT_NE(parse_result(root.out).engine, "user");
  EXPECT_EQ(root.err, "");

  const Outcome other = record_as(as_nobody("+bpf,+perfmon"));
  EXPECT_EQ(other.status, 125);
  EXPECT_TRUE(contains(other.err, "CAP_SYS_ADMIN"));
}

TEST_F(Paranoid, AtTwoAnOrdinaryUserFallsBackAndIsTold) {
  set_sysctl("perf_event_paranoid", 2);
  const Outcome outcome = record_as(as_nobody("-all"));
  const Result result = parse_result(outcome.out);
  EXPECT_EQ(result.engine, "user");
  EXPECT_GT(result.events.at("faults").total, 0);
  EXPECT_TRUE(contains(outcome.err, "user mode only (:u)"));
  EXPECT_TRUE(contains(outcome.err, "falling back to the user engine"));
}

}  // namespace
}  // namespace perftally::test
