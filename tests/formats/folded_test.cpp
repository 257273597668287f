#include <sstream>

#include "model/profile/stack_lines.h"
#include "support/fake/report_builder.h"
#include "support/property.h"

namespace perftally::test {
namespace {

std::string folded_text(const Report& report, std::size_t event = 0) {
  return collect_output([&](const Sink& sink) { write_folded(report, event, sink); });
}

TEST(Folded, LinesAreMergedAndSortedAndAddUpToTheTotal) {
  ReportBuilder run({.comm = true}, {"cycles", "faults"});
  run.row(thread_label(0, 0, "web")).add({{"main", "b"}, 5}).add({{"main", "b"}, 2});
  run.add({{"main.cold"}, 3}).add({{"main"}, 1}).add({{}, 4}).add({{"main", "c"}, 9, 1, 1});
  run.row(thread_label(0, 0, "db")).add({{"main", "a"}, 6}).add_unattributed(8);
  const Report report = run.finish();
  EXPECT_EQ(folded_text(report),
            "[unattributed] 8\ndb;main;a 6\nweb;[unattributed] 4\nweb;main 1\nweb;main.cold 3\n"
            "web;main;b 7\n");
  EXPECT_EQ(folded_text(report, 1), "web;main;c 9\n");
}

TEST(Folded, TheKeysOfARowLeadItsLines) {
  RowLabel label = thread_label(7, 8, "web");
  label.cpu_location = {.socket = Socket{0}, .die = Die{1}, .node = Node{2}, .cpu = Cpu{3}};
  label.level = MemoryLevel{2};
  for (const auto& [keys, lead] :
       {std::pair("comm", "web;"), std::pair("process", "web-7;"), std::pair("thread", "web-7/8;"),
        std::pair("comm,cpu", "web;CPU3;"), std::pair("node,die,mem", "N2;S0-D1;L2;")})
    EXPECT_EQ(folded_text(ReportBuilder(parse_keys(keys), {"e"}).row(label).add({{"f"}}).finish()),
              std::string(lead) + "f 1\n");
  EXPECT_EQ(
      folded_text(
          ReportBuilder({}, {"e"}).row().add({{"f"}}).add({{}, 2}).add_unattributed(3).finish()),
      "[unattributed] 5\nf 1\n");
}

TEST(Folded, InlinedFramesFollowTheirCallerWithTheirLines) {
  ReportBuilder run({}, {"e"});
  run.row().add({{"outer"}});
  LocationTable& code = run.profile->code;
  code.set_frames(LocationId{0}, {{code.add_function({"inner"}), code.add_source("/src/a.h"), 3},
                                  {FunctionId{0}}});
  EXPECT_EQ(folded_text(run.finish()), "outer;inner (a.h:3) 1\n");
}

TEST(Folded, AnyNameIsOneFrameAndNeverACount) {
  for (const auto& [name, frame] :
       {std::pair("a;b", R"(a\x3bb)"), std::pair("a\nb\t", R"(a\x0ab\x09)"),
        std::pair("worker 12", R"(worker\x2012)"), std::pair("v 1.5", R"(v\x201.5)"),
        std::pair(" a b ", R"(\x20a b\x20)"), std::pair("", "[unnamed]"),
        std::pair("f(int, char)", "f(int, char)"), std::pair("a\xff", "a\xef\xbf\xbd")}) {
    EXPECT_EQ(folded_text(ReportBuilder({}, {"e"}).row().add({{name, name}}).finish()),
              std::string(frame) + ";" + frame + " 1\n");
  }
  ReportBuilder run({.comm = true}, {"e"});
  run.row(thread_label(0, 0, "a;\nb 7")).add({{"f"}}).row().add({{"f"}});
  EXPECT_EQ(folded_text(run.finish()), "[unnamed];f 1\na\\x3b\\x0ab 7;f 1\n");
}

TEST(Folded, AnyRunGivesDistinctSortedLinesThatLoseNoCount) {
  expect_property([](std::uint64_t seed) {
    const Report report = random_report(seed);
    std::uint64_t expected = 0;
    for_each_stack_line(report, [&](const StackLine& line) { expected += line.values[0]; });

    std::istringstream lines(folded_text(report));
    std::string previous;
    for (std::string line; std::getline(lines, line);) {
      const std::string stack = line.substr(0, line.rfind(' '));
      const std::uint64_t count = std::stoull(line.substr(stack.size()));
      RC_ASSERT(previous < stack && count > 0U);
      RC_ASSERT((";" + stack + ";").find(";;") == std::string::npos);
      previous = stack;
      expected -= count;
    }
    RC_ASSERT(expected == 0U);
  });
}

}  // namespace
}  // namespace perftally::test
