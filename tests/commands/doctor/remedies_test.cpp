// The fixes that `doctor` suggests to callers whose privileges a test cannot take on.
#include "commands/doctor/remedies.h"

#include <gtest/gtest.h>

#include "support/product.h"

namespace perftally::test {
namespace {

using enum Capability;

Rights ordinary_rights() {
  return {.uid = 1000,
          .gid = 1000,
          .bounding = {kIpcLock, kSysAdmin, kSysResource, kSyslog, kPerfmon, kBpf},
          .capable_file = "/usr/bin/perftally",
          .paranoid = 2,
          .kptr_restrict = 0};
}

TEST(Remedies, ASetcapKeepsTheCapabilitiesThatAreHeld) {
  Rights rights = ordinary_rights();
  rights.effective = {kSyslog, kPerfmon};
  EXPECT_EQ(Remedies(rights, {kBpf}).for_bpf().commands,
            Words{"sudo setcap cap_syslog,cap_perfmon,cap_bpf=ep /usr/bin/perftally"});
}

TEST(Remedies, ASetcapSaysWhoElseGainsByIt) {
  const Remedies remedies(ordinary_rights(), {kBpf});
  EXPECT_TRUE(contains(remedies.for_bpf().advice, "whoever may run"));
  EXPECT_TRUE(contains(remedies.for_perf(PerfAccess::kWholeCpus).advice, "whoever may run"));
}

TEST(Remedies, AboveLevelTwoOnlyTheSysctlHelps) {
  Rights rights = ordinary_rights();
  rights.paranoid = 3;
  EXPECT_EQ(Remedies(rights, {}).for_perf(PerfAccess::kWholeCpus).commands,
            Words{"sudo sysctl -w kernel.perf_event_paranoid=0"});
  rights.effective = {kPerfmon};
  EXPECT_EQ(Remedies(rights, {}).for_perf(PerfAccess::kWholeCpus).commands,
            Words{"sudo sysctl -w kernel.perf_event_paranoid=2"});
}

TEST(Remedies, AContainerGetsNoCommandThatWouldFailInIt) {
  const Remedies remedies(
      {.capable_file = "/perftally", .sysctls_are_writable = false, .paranoid = 2}, {kBpf});
  for (const Remedy& remedy : {remedies.for_bpf(), remedies.for_perf(PerfAccess::kKernelMode),
                               remedies.for_tracefs(false), remedies.for_descriptors(4096)}) {
    EXPECT_EQ(remedy.commands, Words{});
    EXPECT_TRUE(contains(remedy.advice, "docker run"));
  }
}

TEST(Remedies, NoSetcapWhereTheKernelWouldIgnoreIt) {
  Rights on_nosuid = ordinary_rights();
  on_nosuid.capable_file.reset();
  EXPECT_EQ(Remedies(on_nosuid, {kBpf}).for_bpf().commands, Words{});

  Rights nested = ordinary_rights();
  nested.in_user_namespace = true;
  nested.effective = nested.bounding;
  EXPECT_EQ(Remedies(nested, {kBpf}).for_bpf().commands, Words{});
  EXPECT_TRUE(contains(Remedies(nested, {kBpf}).for_bpf().advice, "user namespace"));
}

TEST(Remedies, WithEveryRightThePolicyIsToBlame) {
  Rights root = ordinary_rights();
  root.effective = root.bounding;
  EXPECT_TRUE(contains(Remedies(root, {kBpf}).for_bpf().advice, "security module"));
  root.locked_down = true;
  EXPECT_TRUE(contains(Remedies(root, {kBpf}).for_bpf().advice, "lockdown"));
}

}  // namespace
}  // namespace perftally::test
