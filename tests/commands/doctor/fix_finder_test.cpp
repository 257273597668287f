// The fixes that `doctor` suggests to callers whose privileges a test cannot take on.
#include "commands/doctor/fix_finder.h"

#include <gtest/gtest.h>

#include "support/product.h"

namespace perftally::test {
namespace {

using enum Capability;

Privileges ordinary_privileges() {
  return {.uid = 1000,
          .gid = 1000,
          .bounding = {kIpcLock, kSysAdmin, kSysResource, kSyslog, kPerfmon, kBpf},
          .setcap_path = "/usr/bin/perftally",
          .paranoid = 2,
          .kptr_restrict = 0};
}

TEST(FixFinder, ASetcapKeepsTheCapabilitiesThatAreHeld) {
  Privileges privileges = ordinary_privileges();
  privileges.effective = {kSyslog, kPerfmon};
  EXPECT_EQ(FixFinder(privileges, {kBpf}).for_bpf().commands,
            Words{"sudo setcap cap_syslog,cap_perfmon,cap_bpf=ep /usr/bin/perftally"});
}

TEST(FixFinder, ASetcapSaysWhoElseGainsByIt) {
  const FixFinder fixes(ordinary_privileges(), {kBpf});
  EXPECT_TRUE(contains(fixes.for_bpf().advice, "whoever may run"));
  EXPECT_TRUE(contains(fixes.for_perf(PerfAccess::kWholeCpus).advice, "whoever may run"));
}

TEST(FixFinder, AboveLevelTwoOnlyTheSysctlHelps) {
  Privileges privileges = ordinary_privileges();
  privileges.paranoid = 3;
  EXPECT_EQ(FixFinder(privileges, {}).for_perf(PerfAccess::kWholeCpus).commands,
            Words{"sudo sysctl -w kernel.perf_event_paranoid=0"});
  privileges.effective = {kPerfmon};
  EXPECT_EQ(FixFinder(privileges, {}).for_perf(PerfAccess::kWholeCpus).commands,
            Words{"sudo sysctl -w kernel.perf_event_paranoid=2"});
}

TEST(FixFinder, AContainerGetsNoCommandThatWouldFailInIt) {
  const FixFinder fixes({.setcap_path = "/perftally", .sysctls_are_writable = false, .paranoid = 2},
                        {kBpf});
  for (const Fix& fix : {fixes.for_bpf(), fixes.for_perf(PerfAccess::kKernelMode),
                         fixes.for_tracefs(false), fixes.for_descriptors(4096)}) {
    EXPECT_EQ(fix.commands, Words{});
    EXPECT_TRUE(contains(fix.advice, "docker run"));
  }
}

TEST(FixFinder, NoSetcapWhereTheKernelWouldIgnoreIt) {
  Privileges on_nosuid = ordinary_privileges();
  on_nosuid.setcap_path.reset();
  EXPECT_EQ(FixFinder(on_nosuid, {kBpf}).for_bpf().commands, Words{});

  Privileges nested = ordinary_privileges();
  nested.in_user_namespace = true;
  nested.effective = nested.bounding;
  EXPECT_EQ(FixFinder(nested, {kBpf}).for_bpf().commands, Words{});
  EXPECT_TRUE(contains(FixFinder(nested, {kBpf}).for_bpf().advice, "user namespace"));
}

TEST(FixFinder, WithEveryCapabilityThePolicyIsToBlame) {
  Privileges root = ordinary_privileges();
  root.effective = root.bounding;
  EXPECT_TRUE(contains(FixFinder(root, {kBpf}).for_bpf().advice, "security module"));
  root.locked_down = true;
  EXPECT_TRUE(contains(FixFinder(root, {kBpf}).for_bpf().advice, "lockdown"));
}

}  // namespace
}  // namespace perftally::test
