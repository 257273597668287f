// Cgroup paths, mounts and rows, and the isolated CPUs that a plan skips.
#include <set>

#include "commands/stat/cgroup_subtrees.h"
#include "events/plan.h"
#include "host/cgroups.h"
#include "model/ledger.h"
#include "support/process.h"
#include "support/property.h"

namespace perftally::test {
namespace {

// Generates a path from a few names, some of which share a prefix.
CgroupPath any_cgroup() {
  std::string text;
  for (int depth = *rc::gen::inRange(0, 4); depth > 0; --depth)
    text += *rc::gen::element<std::string>("/a", "/ab", "/a b", "/..a");
  return normalize_cgroup_path(text);
}

TEST(CgroupPaths, AreTidied) {
  for (const char* text : {"a/b", "/a/b/", "//a//b", "./a/./b", "a/c/../b"})
    EXPECT_EQ(normalize_cgroup_path(text).view(), "/a/b") << text;
  EXPECT_EQ(normalize_cgroup_path("").view(), "/");
  EXPECT_EQ(normalize_cgroup_path("a/../../b").view(), "/../b");
}

TEST(CgroupPaths, HoldOnlyWhatIsBelowThem) {
  EXPECT_TRUE(CgroupPath("/a").contains(CgroupPath("/a")));
  EXPECT_TRUE(CgroupPath("/").contains(CgroupPath("/..a")));
  EXPECT_FALSE(CgroupPath("/a").contains(CgroupPath("/ab")));
  EXPECT_FALSE(CgroupPath("/a/b").contains(CgroupPath("/a")));
  EXPECT_FALSE(CgroupPath("/").contains(CgroupPath("/..")));
}

TEST(CgroupPaths, SeenFromANamespaceLeadBackToThemselves) {
  expect_property([] {
    const CgroupPath root = any_cgroup();
    const CgroupPath path = any_cgroup();
    const CgroupPath seen = relative_to_namespace(root, path);
    RC_ASSERT(normalize_cgroup_path(std::string(root.view()) + std::string(seen.view())) == path);
    RC_ASSERT(CgroupPath("/").contains(seen) == root.contains(path));
  });
}

TEST(CgroupMounts, TheWidestOneInsideTheNamespaceIsTaken) {
  const auto mount = CgroupMount::find(
      "36 27 0:32 / /sys/fs/cgroup rw - tmpfs tmpfs rw,mode=755\n"
      "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
      "40 36 0:42 /.. /host rw - cgroup2 cgroup2 rw\n"
      "41 36 0:42 /a/b /narrow rw - cgroup2 cgroup2 rw\n"
      "42 36 0:42 /a /mnt/my\\040tree rw shared:9 master:1 - cgroup2 none rw\n");
  ASSERT_TRUE(mount);
  EXPECT_EQ(mount->directory, "/mnt/my tree");
  EXPECT_EQ(mount->root.view(), "/a");
  EXPECT_FALSE(CgroupMount::find("37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"));
}

TEST(CgroupPatterns, MayBeginWithTheSlashThatRowsHave) {
  for (const char* text : {"^pods/[^/]*$", "/pods/[^/]*$", "^/pods/[^/]*$"}) {
    CgroupSelection choice{.merges_descendants = true};
    choose_cgroups("--for-each-cgroup", text, true, choice);
    const CgroupMatcher matcher(choice);
    EXPECT_EQ(matcher.row_of(CgroupPath("/pods/one/box")).view(), "/pods/one") << text;
    EXPECT_EQ(matcher.row_of(CgroupPath("/old/pods/one")).view(), "/") << text;
  }
}

TEST(CgroupRows, OfASubtreeHoldAllThatWasCountedInIt) {
  expect_property([] {
    CgroupSelection choice{.paths = {any_cgroup(), any_cgroup(), any_cgroup()},
                           .merges_descendants = true};
    const CgroupMatcher matcher(choice);
    Ledger ledger({.cgroup = true}, 1);
    std::map<CgroupPath, std::uint64_t> expected;
    std::uint64_t total = 0;
    for (int left = *rc::gen::inRange(0, 30); left > 0; --left) {
      const CgroupPath path = any_cgroup();
      const Tally tally{.count = *rc::gen::inRange<std::uint64_t>(1, 1000)};
      ledger.add({.cgroup = matcher.row_of(path)}, kAnyCpu, {&tally, 1});
      total += tally.count;
      for (const CgroupPath& chosen : std::set(choice.paths.begin(), choice.paths.end()))
        if (chosen.contains(path)) expected[chosen] += tally.count;
    }
    RC_ASSERT(ledger.rows().sums().front().count == total);

    Report report{.rows = ledger.rows()};
    sum_cgroup_subtrees(report, choice);
    RC_ASSERT(report.rows.size() == expected.size());
    for (std::size_t row = 0; row < report.rows.size(); ++row)
      RC_ASSERT(report.rows.cells(row)[0].count == expected.at(report.rows.label(row).cgroup));
  });
}

TEST(SkippedCpus, AreThoseIsolatedInAnyWayAndNotNamed) {
  const TempDir sysfs;
  sysfs.write("devices/system/cpu/online", "0-7\n");
  sysfs.write("devices/system/cpu/isolated", "2-3\n");
  sysfs.write("devices/system/cpu/nohz_full", "3-4\n");
  sysfs.write("fs/cgroup/cpuset.cpus.isolated", "7\n");
  const auto planned = [&](const Target& target) {
    const Plan plan = make_plan({.target = target, .sysfs = sysfs.path()}, {});
    return format_cpu_list(plan.target.cpus) + " " + format_cpu_list(plan.online_cpus);
  };
  EXPECT_EQ(planned({}), "0-7 0-7");
  EXPECT_EQ(planned({.skips_isolated = true}), "0-1,5-6 0-1,5-6");
  EXPECT_EQ(planned({.cpus = parse_cpu_list("0,3")}), "0,3 0-1,3,5-6");

  sysfs.write("devices/system/cpu/nohz_full", "(null)\n");
  EXPECT_EQ(planned({.skips_isolated = true}), "0-1,4-6 0-1,4-6");
}

}  // namespace
}  // namespace perftally::test
