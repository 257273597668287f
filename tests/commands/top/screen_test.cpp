// The views of `top`, from made-up intervals to the lines of a screen.
#include <fmt/core.h>

#include <regex>

#include "base/clock.h"
#include "commands/top/screen/compose.h"
#include "commands/top/table.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

// Enough of a UTF-8 terminal.
int top_glyph_width(wchar_t one) {
  return one == 0x301 ? 0 : (one >= 0x3000 && one < 0xa000 ? 2 : 1);
}

// An interval of two seconds, of cpu-clock, page-faults, cycles and instructions.
class TopViews : public testing::Test {
 protected:
  TopViews() {
    for (const std::string name : {"cpu-clock", "page-faults", "cycles", "instructions"})
      run_.events.push_back({.name = name,
                             .unit = name == "cpu-clock" ? "ns" : "",
                             .column = run_.events.size(),
                             .traits = {.kind = name, .is_clock = name == "cpu-clock"}});
    add({.pid = Pid{10}, .tid = Tid{11}, .comm = Comm("worker")}, "/a", 0, 1000, 400);
    add({.pid = Pid{10}, .tid = Tid{11}, .comm = Comm("worker")}, "/b", 1, 200, 200);
    add({.pid = Pid{10}, .tid = Tid{12}, .comm = Comm("worker")}, "/a", 0, 100, 2000);
    add({.pid = Pid{20}, .tid = Tid{20}, .comm = Comm("sh")}, "/b", 1, 20, 20);
    add({.pid = Pid{20}, .tid = Tid{20}, .comm = Comm("make")}, "/b", 1, 20, 60);
    add({.comm = Comm("swapper/0")}, "/", 0, 900, 0);
    add({.comm = Comm("swapper/2")}, "/", 2, 2000, 0);
  }

  // A cycle each nanosecond, and an instruction each microsecond for every fault.
  void add(RowLabel label, const char* cgroup, int die, std::uint64_t ms, std::uint64_t faults) {
    label.cgroup = CgroupPath(cgroup);
    label.cpu_location = {.socket = Socket{0}, .die = Die{die}, .cpu = Cpu{die}};
    const std::uint64_t ns = ms * kNsPerMs;
    const std::size_t row = snapshot_.rows.append(label);
    std::size_t column = 0;
    for (const std::uint64_t count : {ns, faults, ns, ns / 1000 * faults})
      snapshot_.rows.cells(row)[column++] = {count, ns, ns};
  }

  TopInterval interval() const {
    Snapshot snapshot = snapshot_;
    snapshot.totals.events = snapshot.rows.sums();
    snapshot.totals.events[1].count += lost_faults_;
    return {.report = reconcile(run_, snapshot), .process_names = {{Pid{10}, Comm("server")}}};
  }

  TopColumns columns() const { return {{}, run_.events}; }

  void press(std::initializer_list<TopKey> keys) {
    for (const TopKey key : keys) view_.press(key, columns(), scroll_range_);
  }
  void type(std::string_view text) {
    for (const char c : text) press({TopKey{static_cast<unsigned char>(c)}});
  }

  TopScreen compose(ScreenSize size) {
    const TopInterval counted = interval();
    const TopColumns all = columns();
    TopScreen screen = compose_screen({run_, all, view_, &counted}, size, layout_);
    scroll_range_ = screen.scroll_range;
    return screen;
  }

  // In ASCII, with one space for each run of them.
  std::string screen(ScreenSize size = {100, 24}) {
    std::string text;
    for (const ScreenLine& line : compose(size).lines) {
      for (const StyledText& part : line)
        for (const wchar_t one : part.text)
          if (one != L'■' && (one != L' ' || !(text.ends_with(' ') || text.ends_with('\n'))))
            text += one < 0x80 ? static_cast<char>(one) : '?';
      text.erase(text.find_last_not_of(" \n") + 1);
      text += '\n';
    }
    return text;
  }

  RunInfo run_{{.keys = {.thread = true, .comm = true, .cgroup = true, .cpu = true, .die = true}}};
  Snapshot snapshot_{.elapsed_ns = 2 * kNsPerSecond, .rows = Rows(4)};
  std::uint64_t lost_faults_ = 0;
  TopView view_;
  ScrollRange scroll_range_;
  TextLayout layout_{top_glyph_width};
};

TEST_F(TopViews, AThreadIsOneRowWhereverItRanAndHasItsNewestName) {
  const std::string text = screen();
  EXPECT_TRUE(contains(text,
                       "PID TID COMMAND CPU%? faults/s cycles/s instructions/s ghz ipc\n"
                       "10 11 worker 60.0 300 600M 220M 1.000 0.37\n"
                       "10 12 worker 5.0 1,000 50.0M 100M 1.000 2.00\n"
                       "20 20 make 2.0 40.0 20.0M 800,000 1.000 0.04\n"));
  EXPECT_TRUE(contains(text, "total, 3 threads 67.0 1,340 670M 321M 1.000 0.48\n"));
  EXPECT_TRUE(contains(text, "idle, not in total 145.0 0 1.45G 0 "));
  EXPECT_FALSE(contains(text, "unattributed"));
}

TEST_F(TopViews, EachViewFoldsTheSameInterval) {
  type("p");
  EXPECT_TRUE(contains(screen(), "\n10 server 65.0 1,300 "));
  EXPECT_TRUE(contains(screen(), "\n20 make 2.0 40.0 "));
  type("n");
  EXPECT_TRUE(contains(screen(), "\nsh 1.0 10.0 "));
  type("c");
  EXPECT_TRUE(contains(screen(), "\n/a 55.0 1,200 "));
  EXPECT_TRUE(contains(screen(), "total, 2 cgroups 67.0 "));
  type("d");
  EXPECT_TRUE(contains(screen(), "\nS0-D1 12.0 140 "));
  EXPECT_TRUE(contains(screen(), "\nS0-D2 0.0 0 0 0 - -"));
}

TEST_F(TopViews, OnlyTheKernelsIdleTasksAreIdle) {
  add({.pid = Pid{30}, .tid = Tid{30}, .comm = Comm("swapper/0")}, "/a", 0, 80, 0);
  add({.comm = Comm("outsider")}, "/a", 0, 60, 0);
  EXPECT_TRUE(contains(screen(), "\n30 30 swapper/0 4.0 "));
  EXPECT_TRUE(contains(screen(), "\n0 0 outsider 3.0 "));
}

TEST_F(TopViews, WhatIsHiddenOrLostHasALineOfItsOwn) {
  lost_faults_ = 20;
  for (int id = 100; id < 130; ++id)
    add({.pid = Pid{id}, .tid = Tid{id}, .comm = Comm("small")}, "/a", 0, 2, 2);
  type("/!make\n");
  screen({100, 14});
  press({TopKey::kDown});
  EXPECT_TRUE(contains(screen({100, 14}), "\n1 above, 28 below 62.8 328 "));
  EXPECT_TRUE(contains(screen({100, 14}), "\n1 filtered out 2.0 40.0 "));
  EXPECT_TRUE(contains(screen({100, 14}), "\nunattributed 0.0 10.0 0 0 - -"));
  EXPECT_TRUE(contains(screen({100, 14}), "\ntotal, 33 threads 70.0 1,380 "));
  press({TopKey::kEnd, TopKey::kDown, TopKey::kPageUp});
  EXPECT_TRUE(contains(screen({100, 14}), "\n26 above, 3 below "));
}

TEST_F(TopViews, WhatWasNotCountedIsNeverZeroAndSortsLast) {
  snapshot_.rows.cells(2)[2] = {.enabled_ns = 100 * kNsPerMs};
  for (std::size_t row = 0; row < snapshot_.rows.size(); ++row)
    snapshot_.rows.cells(row)[3] = {.enabled_ns = 1};
  view_.sort = find_column("CYCLES", view_.keys, columns());
  for (const char* keys : {"", "r"}) {
    type(keys);
    EXPECT_TRUE(contains(screen(), "\n10 12 worker 5.0 1,000 - - - -\n???"));
  }
  EXPECT_TRUE(contains(screen(), " <not counted> "));
  EXPECT_TRUE(contains(screen(), "~cycles/s"));
}

TEST_F(TopViews, ANarrowScreenKeepsTheSortedColumnInView) {
  EXPECT_TRUE(contains(screen({60, 24}), "columns: 4 more >"));
  type(">>>>>>>>");
  EXPECT_TRUE(contains(screen({60, 24}), "COMMAND ghz ipc?\n10 12 worker 1.000 2.00\n"));
  EXPECT_TRUE(contains(screen({20, 5}), "\nworker 2.00\n2 below 0.36\ntotal 0.48\nq quit"));
}

TEST_F(TopViews, EverySizeHoldsItsLinesAndCutsNoNumber) {
  add({.pid = Pid{4194303}, .tid = Tid{4194303}, .comm = Comm("漢字\033[2J")},
      "/長い/名前/of/a/cgroup", 0, 999, 123456);
  const std::regex cut_number(R"( [0-9][0-9.,]*\?)");
  for (const char* keys : {"", ">", "c", "d", "t/漢", "\n?", "qw"}) {
    type(keys);
    for (std::size_t width = 0; width < 130; width += width < 45 ? 1 : 7) {
      for (const std::size_t height : {0U, 1U, 2U, 5U, 12U}) {
        const TopScreen composed = compose({width, height});
        ASSERT_EQ(composed.lines.size(), width == 0 ? 0 : height);
        for (const ScreenLine& line : composed.lines)
          ASSERT_LE(layout_.width(line), width - (&line == &composed.lines.back() ? 1 : 0));
      }
      ASSERT_FALSE(std::regex_search(
          std::regex_replace(screen({width, 4}), std::regex("total, .."), ""), cut_number))
          << screen({width, 4});
    }
  }
}

TEST_F(TopViews, KeysAreTextWhileAFilterIsTyped) {
  type("/q pé");
  press({TopKey::kBackspace, TopKey::kEnter});
  EXPECT_EQ(view_.filter, "q p");
  type("/more");
  press({TopKey::kEscape});
  EXPECT_EQ(view_.filter, "q p");
  EXPECT_FALSE(view_.quits || view_.paused || view_.keys.process);
  type("?q");
  EXPECT_FALSE(view_.quits);
  type("q");
  EXPECT_TRUE(view_.quits);
}

TEST_F(TopViews, TabComesBackToTheKeysOfTheCommandLine) {
  view_.keys = view_.first_keys = {.process = true, .die = true};
  press({TopKey::kTab});
  EXPECT_EQ(view_.keys, Keys{.thread = true});
  type("d\t");
  EXPECT_TRUE(contains(screen(), "\n10 S0-D0 server 55.0 "));
}

TEST(TopText, NumbersAreShortAndOnlyNothingIsZero) {
  for (const auto& [value, text] : {std::pair{0.0, "0"},
                                    {0.0004, "4.0e-04"},
                                    {0.05, "0.050"},
                                    {9.996, "10.0"},
                                    {999'999.4, "999,999"},
                                    {999'999.6, "1.00M"},
                                    {999.6e6, "1.00G"},
                                    {-12.34e12, "-12.3T"}})
    EXPECT_EQ(short_number(value), text);
}

TEST(TopText, AnyBytesFitAnyWidthExactly) {
  const TextLayout type(top_glyph_width);
  EXPECT_EQ(type.pad_or_cut(type.to_display_text("漢字漢"), 4), L"漢… ");
  EXPECT_EQ(type.pad_or_cut(type.to_display_text("/a/b/long"), 6, Align::kLeft, true), L"…/long");
  EXPECT_EQ(type.to_display_text("e\u0301\x1b\xff"), L"e\\u0301\\x1b\ufffd");
  expect_property([&](const std::string& bytes, std::uint8_t room, bool keep_end) {
    const std::wstring text =
        type.pad_or_cut(type.to_display_text(bytes + "漢"), room, Align::kLeft, keep_end);
    RC_ASSERT(type.width(text) == room);
    RC_ASSERT(std::none_of(text.begin(), text.end(),
                           [](wchar_t one) { return one < 0x20 || (one >= 0x7f && one < 0xa0); }));
  });
}

}  // namespace
}  // namespace perftally::test
