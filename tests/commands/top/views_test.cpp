// What `top` shows: its numbers, views, orders and filters.
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "support/cgroups.h"
#include "support/fake/sysfs.h"
#include "support/tools/tmux_pane.h"

namespace perftally::test {
namespace {

using Views = KernelTest;

const Words kThreeRates{"heavy", "200", "middling", "20", "light", "2"};

TEST_F(Views, RatesAndMetricsAreThoseThatTheWorkloadCountedItself) {
  const Pane pane(160, 40);
  pane.start_top(Words{"-I", "60000", "-e", "page-faults", "-M",
                       "pages=page-faults,ms=1000*seconds", "-M", "each=page-faults/task-clock",
                       "--"} +
                 workload({"mix"}));
  const std::int64_t stolen_before = stolen_ns();
  ASSERT_EQ(pane.await_status(), 0);
  const Capture screen = pane.history();
  // The command's own lines come after the table.
  const Measurement run{.truth = parse_truth(screen.text)};
  const double ms = screen.number("total, ", "     ms");

  for (const char* role : {"toucher", "child"}) {
    const auto faults = static_cast<double>(run.thread(role).end.faults);
    EXPECT_EQ(screen.number(role, "pages"), faults) << screen.text;
    // `ms` is rounded to a whole number.
    EXPECT_NEAR(screen.number(role, "faults/s"), faults * 1000 / ms, faults * 1000 / ms / 300 + 1);
  }
  const double spun_ms = static_cast<double>(run.thread("spinner").end.cpu_ns) / 1e6;
  const double stolen_ms = static_cast<double>(stolen_ns() - stolen_before) / 1e6;
  const double shown_ms = screen.number("spinner", "CPU%") / 100 * ms;
  EXPECT_GT(shown_ms, spun_ms * 0.98) << screen.text;
  EXPECT_LT(shown_ms, spun_ms * 1.02 + stolen_ms + 10) << screen.text;
  EXPECT_GT(screen.number("toucher", "each"), 10 * screen.number("spinner", "each"));
}

TEST_F(Views, KeysSwitchBetweenThreadsProcessesNamesCgroupsAndDies) {
  const TestCgroup cgroup;
  const std::string busy = cgroup.make("busy");
  cgroup.make("calm");
  const Steady first({"worker", "100", "worker", "100"},
                     [&](const Words& words) { return cgroup.inside("busy", words); });
  const Steady second({"worker", "1"},
                      [&](const Words& words) { return cgroup.inside("calm", words); });
  const Pane pane(120, 24);
  pane.start_top({"-I", "100", "-G", cgroup.path(), "--sort", "faults"});
  EXPECT_TRUE(pane.await_text("total, 3 threads").has("TID"));

  pane.press({"p"});
  const Capture screen = pane.await_text("total, 2 processes");
  // Their leaders never run, and still give them their names.
  EXPECT_TRUE(screen.in_order(first.pid() + "  steady", second.pid() + "  steady")) << screen.text;
  EXPECT_FALSE(screen.has("worker"));

  pane.press({"n"});
  pane.await_screen([](const Capture& now) {
    return now.has("total, 1 name") &&
           now.number("worker", "faults/s") == now.number("total, ", "faults/s");
  });

  pane.press({"c"});
  EXPECT_TRUE(pane.await_text("total, 2 cgroups").in_order(busy, cgroup.path("calm")));

  pane.press({"d"});
  pane.await_screen([](const Capture& now) { return now.has("DIE") && now.has("-D0 "); });
  pane.press({"Tab"});
  pane.await_text("total, 3 threads");
}

TEST_F(Views, SortsByAnyColumnInEitherDirection) {
  const Steady steady(kThreeRates);
  const Pane pane;
  const auto await_order = [&](const char* mark, const Words& names) {
    pane.await_screen([&](const Capture& now) {
      return now.has(mark) && now.in_order(names[0], names[1]) && now.in_order(names[1], names[2]);
    });
  };
  pane.start_top(
      {"-I", "100", "-p", steady.pid(), "-e", "page-faults", "--sort", "page-faults", "--reverse"});
  await_order("faults/s▲", {"light", "middling", "heavy"});
  pane.press({"r"});
  await_order("faults/s▼", {"heavy", "middling", "light"});
  pane.press({"Left", "<"});
  await_order("COMMAND▲", {"heavy", "light", "middling"});
  pane.press({"r"});
  await_order("COMMAND▼", {"middling", "light", "heavy"});
}

TEST_F(Views, AFilterSaysWhatItHidesAndAPausedScreenStands) {
  const Steady steady(kThreeRates);
  const Pane pane;
  pane.start_top({"-I", "100", "-p", steady.pid(), "-M", "pages=page-faults", "--filter", "HEAVY"});
  EXPECT_FALSE(pane.await_text("2 filtered out").has("light"));

  pane.press({"Escape"});
  pane.await_text("light");
  pane.press({"Space"});
  const Capture all = pane.await_text("PAUSED");
  pane.type("/qlight|middx");
  pane.press({"BSpace"});
  pane.await_text("filter: qlight|midd ");
  pane.press({"C-u"});
  pane.type("!heavy");
  pane.press({"Enter"});
  const Capture some = pane.await_screen(
      [](const Capture& now) { return now.has("filter: !heavy") && now.has("q quit"); });
  EXPECT_EQ(some.number("1 filtered out", "pages"), all.number("heavy", "pages")) << some.text;
  EXPECT_EQ(some.number("total, ", "pages"), all.number("total, ", "pages"));
  EXPECT_EQ(some.lines().front(), all.lines().front());

  pane.press({"Space"});
  pane.await_screen([&](const Capture& now) {
    return !now.has("PAUSED") && now.number("total, ", "pages") != all.number("total, ", "pages");
  });
}

TEST_F(Views, RowsOffScreenAndLostOnesStillAddUp) {
  Words threads;
  for (int number = 10; number < 50; ++number)
    threads = threads + Words{fmt::format("job{}", number), "2"};
  const Steady steady(threads);
  const Pane pane(100, 20);
  pane.start_top({"-I", "200", "-p", steady.pid(), "-M", "pages=page-faults", "-e", "page-faults",
                  "--sort", "tid", "--max-threads", "30"});
  pane.await_text("total, 30 threads");
  pane.press({"Space", "Down", "Down"});
  const Capture screen = pane.await_text("2 above, ");
  double sum = screen.number("2 above, ", "faults/s") + screen.number("unattributed  ", "faults/s");
  for (const std::string& line : screen.lines())
    if (line.find(" job") != std::string::npos) sum += screen.number(line, "faults/s");
  // Each is rounded to a whole number.
  EXPECT_NEAR(sum, screen.number("total, ", "faults/s"), 8) << screen.text;
  EXPECT_TRUE(contains(screen.text, "losses so far: 10 threads"));

  pane.press({"End"});
  pane.await_screen([](const Capture& now) { return now.has(" above") && !now.has(" below"); });
  pane.press({"w"});
  pane.await_text("raise --max-threads");
  pane.press({"q", "q"});
  EXPECT_EQ(pane.await_status(), 0);
  EXPECT_TRUE(contains(pane.history().text, "perftally: warning: the maps were full"));
}

TEST_F(Views, IdleTimeIsInNoRowAndNotInTheTotal) {
  const Pane pane(100, 30);
  pane.start_top({"-I", "300", "--filter", "swapper"});
  const auto cpus = static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  const Capture screen = pane.await_screen([&](const Capture& now) {
    // A machine may be so busy that it has no idle time.
    const double idle = now.number("idle, ", "CPU%");
    const double all = now.number("total, ", "CPU%") + (std::isnan(idle) ? 0 : idle);
    return std::abs(all / cpus - 100) < 1;
  });
  EXPECT_EQ(screen.text.find("swapper"), screen.text.rfind("swapper")) << screen.text;
}

// The fake uncore PMUs are CPU clocks, so a die's two instances count two seconds per second.
TEST_F(Views, UncoreEventsHaveRowsByDieAndAreUnattributedAmongThreads) {
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "needs two CPUs";
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/online", "0-1");
  for (const int cpu : {0, 1})
    sysfs.add_cpu(cpu, {"physical_package_id=7", "die_id=" + std::to_string(cpu)});
  for (const char* box : {"uncore_box_0", "uncore_box_1"})
    sysfs.add_pmu(box, {"type=1", "cpumask=0-1", "events/beats=config=0", "events/beats.scale=1e-9",
                        "events/beats.unit=s"});
  const Steady steady({"pinned", "100"}, [](const Words& words) {
    return Words{"taskset", "-c", "1"} + words;
  });
  const Pane pane(100, 24);
  pane.start_top(
      {"-I", "200", "-p", steady.pid(), "-e", "{faults,beats}", "-M", "half=beats/seconds/2"},
      sysfs.launcher());
  const auto is_near = [](double value, double truth) {
    return std::abs(value / truth - 1) < 0.02;
  };
  Capture screen = pane.await_screen(
      [&](const Capture& now) { return is_near(now.number("unattributed", "beats"), 4); });
  EXPECT_EQ(screen.cell("pinned", "beats"), "-");

  pane.press({"d"});
  screen = pane.await_screen([&](const Capture& now) {
    return is_near(now.number("S7-D0", "beats"), 2) && is_near(now.number("S7-D1", "half"), 1) &&
           now.cell("S7-D1", "faults/s") == now.cell("total, 2 dies", "faults/s");
  });
  EXPECT_EQ(screen.cell("S7-D0", "faults/s"), "0");
  EXPECT_GT(screen.number("S7-D1", "faults/s"), 0);
}

TEST_F(Views, ATargetThatSleepsIsNotCounted) {
  const Process sleeper(workload({"linger", "0"}));
  sleeper.await_output("ready");
  const Pane pane;
  pane.start_top({"-I", "50", "-p", std::to_string(sleeper.pid()), "-e", "page-faults"});
  EXPECT_EQ(pane.await_text("total, 0 threads").cell("total, ", "faults/s"), "counted>");
}

TEST_F(Views, WithoutBpfRowsAreMarkedAsSampledAndCgroupsRefused) {
  const Steady steady(kThreeRates);
  const Pane pane(100, 24);
  pane.start_top({"-I", "100", "-p", steady.pid(), "--engine", "user"});
  pane.await_screen(
      [](const Capture& now) { return now.has("heavy") && now.has("rows come from samples"); });
  pane.press({"c"});
  pane.await_screen([](const Capture& now) {
    return now.has("heavy") && now.text.find("cgroup", now.text.find("warning: ")) != now.text.npos;
  });
  pane.press({"n", "Tab"});
  pane.await_screen([](const Capture& now) { return now.has("total, ") && now.has(" CPU▲"); });
}

}  // namespace
}  // namespace perftally::test
