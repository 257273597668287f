// Compares what `doctor` says with real runs, and applies the fixes that it prints.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/strings.h"
#include "support/product.h"
#include "support/run_doctor.h"

namespace perftally::test {
namespace {

constexpr int kNobody = 65534;

// Installs a seccomp filter that answers one system call with `action`, here and in all children.
void filter_call(unsigned number, unsigned action) {
  std::array<sock_filter, 4> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, action),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

// Runs a copy of perftally as the user nobody. The copy's name needs shell quoting, and no other
// user may run it.
class DoctorOfNobody : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (paranoid_level() != 2) GTEST_SKIP() << kNeedsParanoid2;
    std::filesystem::copy(kPerftally, copy_);
    ASSERT_EQ(chown(copy_.c_str(), 0, kNobody), 0);
    std::filesystem::permissions(copy_, std::filesystem::perms{0750});
  }

  Words nobody(const std::string& capabilities = "-all") const {
    return as_nobody(capabilities) + Words{copy_};
  }

  bool takes_capabilities() const { return exec_can_gain_privileges(copy_); }

 private:
  TempDir folder_;
  std::string copy_ = folder_ / "it's $my perftally";
};

// Returns the engine that a real run gets, or "" if the run is refused.
std::string engine_of_run(const Words& perftally, const std::string& request) {
  const Words owner(perftally.begin(), perftally.end() - 1);
  std::optional<Process> target;
  Words words;
  for (const std::string_view word : split(request, " ")) {
    if (word == "PID") {
      target.emplace(owner + Words{"sh", "-c", "echo ready; exec sleep 60"});
      target->await_output("ready");
      words.push_back(std::to_string(target->pid()));
    } else if (word != "--" && word != "CMD") {
      words.emplace_back(word);
    }
  }
  const Outcome outcome = run(perftally + words + Words{"--format", "json", "-o", "-", "true"});
  return outcome.status == 0 ? parse_result(outcome.out).engine : "";
}

void expect_real_engines(const Words& perftally, const DiagnosisJson& diagnosis) {
  EXPECT_GE(diagnosis.engines.size(), 9U);
  for (const auto& [request, engine] : diagnosis.engines)
    EXPECT_EQ(engine, engine_of_run(perftally, request)) << request;
}

class DoctorOfRoot : public KernelTest {};

TEST_F(DoctorOfRoot, FindsNoMissingPrivilegeAndReportsTheEnginesOfRealRuns) {
  const DiagnosisJson diagnosis = run_doctor_json({kPerftally});
  for (const char* check : {"perf_events", "kernel_mode", "whole_cpus", "kernel_btf", "bpf"})
    EXPECT_EQ(diagnosis.status(check), "ok") << check;
  expect_real_engines({kPerftally}, diagnosis);

  const Outcome cycles = run({"perf", "stat", "-x,", "-e", "cycles:u", "true"});
  const bool counted = cycles.status == 0 && std::atoll(cycles.err.c_str()) > 0;
  if (!is_hybrid_cpu()) {
    EXPECT_EQ(diagnosis.status("hardware_pmu") == "ok", counted) << cycles.err;
  }
}

TEST_F(DoctorOfRoot, SaysWhichRunsLackDescriptors) {
  const Words limited{"prlimit", "--nofile=40", kPerftally};
  const DiagnosisJson diagnosis = run_doctor_json(limited);
  EXPECT_EQ(diagnosis.status("descriptors"), "limited");
  EXPECT_EQ(diagnosis.engines.at("record -a"), "");
  expect_real_engines(limited, diagnosis);
}

TEST_F(DoctorOfRoot, KnowsThatAForeignProcHidesRunningTasks) {
  const DiagnosisJson foreign = run_doctor_json({"unshare", "--pid", "--fork", kPerftally});
  EXPECT_EQ(foreign.status("pid_namespace"), "missing");
  EXPECT_EQ(foreign.engines.at("stat -p PID"), "");
}

TEST_F(DoctorOfRoot, BlamesASeccompFilterAndOutlivesOneThatKills) {
  const DiagnosisJson refused =
      run_doctor_json({kPerftally}, [] { filter_call(SYS_bpf, SECCOMP_RET_ERRNO | EPERM); });
  EXPECT_EQ(refused.status("bpf"), "missing");
  EXPECT_TRUE(contains(refused.checks.at("bpf").advice, "seccomp"));
  EXPECT_EQ(refused.engines.at("record -a"), "user");

  const DiagnosisJson killed = run_doctor_json(
      {kPerftally}, [] { filter_call(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS); });
  EXPECT_TRUE(contains(killed.checks.at("perf_events").finding, "kills"));
  EXPECT_EQ(killed.engines.at("stat -- CMD"), "");
}

TEST_F(DoctorOfNobody, ReportsWhatIsMissingAndItsSetcapFixesIt) {
  const DiagnosisJson before = run_doctor_json(nobody());
  EXPECT_EQ(before.uid, kNobody);
  EXPECT_EQ(before.status("perf_events"), "ok");
  for (const char* check : {"kernel_mode", "whole_cpus", "bpf"})
    EXPECT_EQ(before.status(check), "missing") << check;
  expect_real_engines(nobody(), before);
  if (!takes_capabilities()) GTEST_SKIP() << "a file's capabilities are ignored here";

  const Outcome table = run(nobody() + Words{"doctor"});
  EXPECT_TRUE(contains(table.out, "\n  sudo " + before.command("bpf", "setcap") + "\n"));
  const Outcome fix = run({"sh", "-c", "PATH=$PATH:/sbin; " + before.command("bpf", "setcap")});
  ASSERT_EQ(fix.status, 0) << fix.err;

  const DiagnosisJson fixed = run_doctor_json(nobody());
  for (const auto& [name, check] : before.checks) {
    if (check.commands.empty() || check.commands[0] != before.checks.at("bpf").commands[0])
      continue;
    EXPECT_EQ(fixed.status(name), "ok") << name;
  }
  EXPECT_EQ(fixed.engines.at("stat -a --per-thread"), "percpu");
  expect_real_engines(nobody(), fixed);
}

TEST_F(DoctorOfNobody, DistinguishesTheCapabilities) {
  const DiagnosisJson perfmon = run_doctor_json(nobody("+perfmon"));
  EXPECT_EQ(perfmon.capabilities, Words{"cap_perfmon"});
  EXPECT_EQ(perfmon.status("whole_cpus"), "ok");
  EXPECT_EQ(perfmon.status("bpf"), "missing");
  EXPECT_EQ(perfmon.engines.at("record -a"), "user");

  const DiagnosisJson bpf = run_doctor_json(nobody("+bpf"));
  EXPECT_EQ(bpf.status("whole_cpus"), "missing");
  EXPECT_EQ(bpf.status("bpf"), "missing");
  EXPECT_EQ(bpf.engines.at("record -a"), "");
}

TEST(DoctorOfACopy, TriesNothingOnThisMachine) {
  const TempDir folder;
  folder.write("devices/system/cpu/online", "0\n");
  const Outcome outcome =
      run({"env", "SYSFS_PATH=" + folder.path(), kPerftally, "doctor", "--format", "json"});
  EXPECT_EQ(parse_doctor(outcome.out).counts.at("cpus"), 1);
  EXPECT_FALSE(contains(outcome.out, "checks"));
}

}  // namespace
}  // namespace perftally::test
