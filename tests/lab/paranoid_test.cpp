// perftally and `doctor` at each level of kernel.perf_event_paranoid.
#include "lab/guest.h"
#include "support/run_doctor.h"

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

TEST_F(Paranoid, DoctorsSysctlAndMountCommandsWork) {
  set_sysctl("perf_event_paranoid", 4);
  set_sysctl("kptr_restrict", 2);
  const Words nobody = as_nobody("-all") + Words{kPerftally};
  const DiagnosisJson before = run_doctor_json(nobody);
  EXPECT_EQ(before.engines.at("stat -- CMD"), "");

  const std::map<std::string, std::string> fixes{
      {"kernel_symbols", "kptr_restrict=0"}, {"tracefs", "mount"}, {"whole_cpus", "sysctl"}};
  for (const auto& [check, word] : fixes) {
    EXPECT_EQ(before.status(check), "missing") << check;
    EXPECT_EQ(run({"sh", "-c", before.command(check, word)}).err, "") << check;
  }
  const DiagnosisJson fixed = run_doctor_json(nobody);
  for (const auto& [check, word] : fixes) EXPECT_EQ(fixed.status(check), "ok") << check;
  EXPECT_EQ(run(nobody + Words{"stat", "-a", "-e", "sched:sched_switch", "true"}).status, 0);
  run({"mount", "-o", "remount,gid=0,mode=700", "/sys/kernel/tracing"});
}

TEST_F(Paranoid, DoctorsLimitCommandsWorkInTheCallingShell) {
  set_sysctl("perf_event_paranoid", 0);
  const auto after = [](const std::string& fix) {
    return run_doctor_json(Words{"prlimit", "--nofile=40", "--memlock=0:unlimited", "sh", "-c",
                                 fix + R"( && "$0" "$@")"} +
                           as_nobody("-all") + Words{kPerftally});
  };
  const DiagnosisJson before = after("true");
  const DiagnosisJson fixed = after(before.command("descriptors", "prlimit") + " && " +
                                    before.command("locked_memory", "ulimit"));
  EXPECT_EQ(fixed.status("descriptors"), "ok");
  EXPECT_EQ(fixed.status("locked_memory"), "ok");
}

}  // namespace
}  // namespace perftally::test
