// The order of runs, the gate, the baseline and the formats of `compare`.
#include "commands/compare/result_formats.h"

#include <set>

#include "commands/compare/simple_command.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

using OptionalValues = std::vector<std::optional<double>>;

BenchmarkCommand faulting(const std::string& command, const OptionalValues& values) {
  return {.command = command, .measures = {{.name = "page-faults", .values = values}}};
}

Benchmark two_commands(const OptionalValues& first, const OptionalValues& second) {
  return {.commands = {faulting("old", first), faulting("new", second)}};
}

ThresholdResult threshold_result_of(const Benchmark& benchmark, double percent,
                                    const std::optional<Baseline>& baseline = {}) {
  return evaluate_benchmark(benchmark, baseline, Threshold{percent, {"PAGE-faults"}}).gate.value();
}

std::string printed(void (*write)(const BenchmarkResult&, const Sink&), const Benchmark& benchmark,
                    const std::optional<Threshold>& threshold = {}) {
  std::string text;
  write(evaluate_benchmark(benchmark, {}, threshold), [&](std::string_view part) { text += part; });
  return text;
}

std::string saved_benchmark() {
  return read_file(WORKLOAD_SOURCES "/../fixtures/compare-version1.json");
}

TEST(RunOrder, EachCommandHasEachPositionEquallyOftenAndFollowsEveryOther) {
  for (const std::size_t commands : {1U, 2U, 3U, 5U}) {
    RunOrder run_order(commands, 7);
    std::set<std::pair<std::size_t, std::size_t>> neighbours;
    for (int block = 0; block < 20; ++block) {
      std::set<std::pair<std::size_t, std::size_t>> places;
      for (std::size_t round = 0; round < commands; ++round) {
        const std::vector<std::size_t> order = run_order.next_round();
        EXPECT_EQ(std::set(order.begin(), order.end()).size(), commands);
        for (std::size_t place = 0; place < commands; ++place) {
          places.emplace(order[place], place);
          if (place > 0) neighbours.emplace(order[place - 1], order[place]);
        }
      }
      EXPECT_EQ(places.size(), commands * commands);
    }
    EXPECT_EQ(neighbours.size(), commands * (commands - 1));
  }
}

TEST(Benchmark, TheGateIsDecidedOnlyIfTheWholeIntervalIsOnOneSide) {
  // +10%, give or take 2.776 * 0.707.
  const Benchmark benchmark = two_commands({100, 100, 100, 100, 100}, {108, 109, 110, 111, 112});
  EXPECT_EQ(threshold_result_of(benchmark, 8), ThresholdResult::kFailed);
  EXPECT_EQ(threshold_result_of(benchmark, 8.1), ThresholdResult::kUnknown);
  EXPECT_EQ(threshold_result_of(benchmark, 11.9), ThresholdResult::kUnknown);
  EXPECT_EQ(threshold_result_of(benchmark, 12), ThresholdResult::kPassed);
  EXPECT_TRUE(contains(printed(write_benchmark_table, benchmark, Threshold{9, {"page-faults"}}),
                       "changed by +10.0% (+8.0% to +12.0%), which may be above 9%."));
  EXPECT_EQ(threshold_result_of(two_commands({1000, 1000}, {1020, 1020}), 2),
            ThresholdResult::kPassed);
  EXPECT_EQ(threshold_result_of(two_commands({1000, 1000}, {1021, 1021}), 2),
            ThresholdResult::kFailed);
  EXPECT_EQ(threshold_result_of(two_commands({1000, 1000}, {10, 10}), 0), ThresholdResult::kPassed);
  EXPECT_EQ(threshold_result_of(two_commands({0, 0}, {10, 10}), 1000), ThresholdResult::kFailed);
  EXPECT_EQ(threshold_result_of(two_commands({0, 0}, {0, 0}), 0), ThresholdResult::kPassed);
}

TEST(Benchmark, AGateThatCannotBeEvaluatedDoesNotPass) {
  EXPECT_EQ(threshold_result_of(two_commands({5, 5}, {{}, {}}), 5), ThresholdResult::kUnknown);
  EXPECT_EQ(threshold_result_of(two_commands({{}, {}}, {5, 5}), 5), ThresholdResult::kUnknown);
  EXPECT_EQ(threshold_result_of(two_commands({5, 5}, {5, {}}), 5), ThresholdResult::kUnknown);

  Benchmark benchmark = two_commands({5, 5}, {5, 5});
  EXPECT_EQ(evaluate_benchmark(benchmark, {}, Threshold{5, {"cycles"}}).gate,
            ThresholdResult::kUnknown);
  Baseline baseline{"old.json", benchmark};
  EXPECT_EQ(threshold_result_of(benchmark, 5, baseline), ThresholdResult::kPassed);
  baseline.benchmark.commands[1].measures[0].user_only = true;
  EXPECT_EQ(threshold_result_of(benchmark, 5, baseline), ThresholdResult::kUnknown);
  benchmark.interrupted = true;
  EXPECT_EQ(threshold_result_of(benchmark, 5), ThresholdResult::kUnknown);
}

TEST(Benchmark, OnlyRunsOfTheSameRoundsArePaired) {
  const Benchmark benchmark = two_commands({100, 110, 120}, {110, 121, 132});
  EXPECT_EQ(threshold_result_of(benchmark, 9), ThresholdResult::kFailed);
  EXPECT_EQ(threshold_result_of({.commands = {benchmark.commands[1]}}, 9,
                                Baseline{.benchmark = {.commands = {benchmark.commands[0]}}}),
            ThresholdResult::kUnknown);
  EXPECT_EQ(threshold_result_of(two_commands({100, 110, 120, {}}, {{}, 110, 121, 132}), 9),
            ThresholdResult::kUnknown);
}

TEST(Benchmark, ACommandIsMatchedInTheBaselineByTextOrElseByPosition) {
  const Baseline baseline{.benchmark = two_commands({1}, {1})};
  const auto counterparts = [&](const Words& commands) {
    Benchmark now;
    for (const std::string& command : commands) now.commands.push_back({command});
    Words found;
    for (std::size_t index = 0; index < commands.size(); ++index)
      found.push_back(baseline.counterpart(now, index).command);
    return found;
  };
  EXPECT_EQ(counterparts({"new", "old"}), (Words{"new", "old"}));
  EXPECT_EQ(counterparts({"a", "b"}), (Words{"old", "new"}));
  EXPECT_EQ(counterparts({"a", "b", "new"}), (Words{"old", "old", "new"}));
}

TEST(Benchmark, APercentageIsTakenAsPeopleTypeIt) {
  for (const char* text : {"5%", "5", " 5 % ", "+5.0%", "5%\r\n"})
    EXPECT_EQ(parse_percentage("--x", text), 5) << text;
  EXPECT_EQ(parse_percentage("--x", ".5%"), 0.5);
  EXPECT_EQ(parse_percentage("--x", "-10%"), -10);
  for (const char* text : {"", "%", "2,5%", "5%%", "nan", "inf%", "-100%", "1e9", "five", "+-5"})
    EXPECT_TRUE(contains(error_of([&] { parse_percentage("--x", text); }), "cannot be"));
  EXPECT_TRUE(contains(error_of([] { parse_percentage("--x", "0.05"); }), "write 5% or 0.05%"));
}

TEST(Benchmark, TheTableShowsEachCommandInTheSameUnits) {
  Benchmark benchmark = two_commands({1000, 1000, 1000}, {1020, 1020, 1020});
  benchmark.commands[0].measures.push_back({"wall-time", "ns", false, true, {9e8, 9e8, 9e8}});
  benchmark.commands[1].measures.push_back({"wall-time", "ns", false, true, {8e8, 11e8, 14e8}});
  EXPECT_EQ(printed(write_benchmark_table, benchmark), R"(Command 1: old (3 runs)
  MEASURE            MEAN  STDDEV    MIN      MAX  OUTLIERS
  page-faults       1,000       0  1,000    1,000         0
  wall-time (ms)    900.0     0.0  900.0    900.0         0

Command 2: new (3 runs, against command 1)
  MEASURE            MEAN  STDDEV    MIN      MAX  OUTLIERS  CHANGE       95% INTERVAL
  page-faults       1,020       0  1,020    1,020         0   +2.0%     +2.0% to +2.0%  higher
  wall-time (ms)  1,100.0   300.0  800.0  1,400.0         0  +22.2%  -60.6% to +105.0%  within noise
)");
}

TEST(Benchmark, ASmallChangeKeepsItsDigits) {
  EXPECT_TRUE(contains(printed(write_benchmark_table, two_commands({1e5, 1e5}, {1e5 + 2, 1e5 + 2})),
                       "+0.002% to +0.002%  higher"));
}

TEST(Benchmark, AMultiplexedEventIsMarkedAndItsIdleRunsAreLeftOut) {
  Benchmark benchmark = two_commands({100, 100, 100}, {150, {}, 150});
  benchmark.commands[1].measures[0].running_share = 0.25;
  const std::string table = printed(write_benchmark_table, benchmark);
  EXPECT_TRUE(contains(table, "+50.0% to +50.0%"));
  EXPECT_TRUE(contains(table, "counted in only 2 of 3 runs"));
  EXPECT_TRUE(contains(table, "as little as 25% of a run"));
}

TEST(Benchmark, MarkupAndControlCharactersInNamesAreEscaped) {
  Benchmark benchmark = two_commands({1, 1}, {1, 1});
  benchmark.commands[1].command = "a `b` | <i>@c\n\x1b[2J";
  benchmark.commands[1].measures[0].name = "x|*y*";
  const std::string markdown = printed(write_benchmark_markdown, benchmark);
  EXPECT_TRUE(contains(markdown, R"(: `` a `b` | <i>@c\x0a\x1b[2J `` ()"));
  EXPECT_TRUE(contains(markdown, "\n| `x\\|*y*` | 1.0 |"));
  EXPECT_TRUE(contains(printed(write_benchmark_table, benchmark), R"(@c\x0a\x1b[2J)"));
  EXPECT_EQ(read_benchmark_json(printed(write_benchmark_json, benchmark), "").commands[1].command,
            benchmark.commands[1].command);
}

TEST(Benchmark, SavedValuesComeBackExactly) {
  expect_property([] {
    const auto draw = [] {
      OptionalValues values(*rc::gen::inRange<std::size_t>(0, 6));
      for (auto& value : values)
        if (*rc::gen::inRange(0, 4) != 1)
          value =
              static_cast<double>(*rc::gen::arbitrary<std::uint64_t>()) / *rc::gen::element(1, 7);
      return values;
    };
    const Benchmark benchmark = two_commands(draw(), draw());
    const Benchmark back = read_benchmark_json(printed(write_benchmark_json, benchmark), "");
    for (const std::size_t index : {0U, 1U})
      RC_ASSERT_FALSE(back.commands.at(index).measures.at(0).values !=
                      benchmark.commands[index].measures[0].values);
  });
}

TEST(Benchmark, AFileOfVersionOneOpensAlsoAsWindowsSavesIt) {
  std::string windows = "\xef\xbb\xbf";
  for (const char c : saved_benchmark()) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {saved_benchmark(), windows}) {
    const Benchmark benchmark = read_benchmark_json(text, "");
    ASSERT_EQ(benchmark.commands.size(), 2U);
    const BenchmarkCommand& second = benchmark.commands[1];
    EXPECT_EQ(second.command, "true | true");
    EXPECT_EQ(second.shell, "/bin/sh");
    ASSERT_EQ(second.measures.size(), 4U);
    EXPECT_EQ(second.measures[1].unit, "bytes");
    EXPECT_EQ(second.measures[2].values, (OptionalValues{118, 116, 119}));
    EXPECT_EQ(second.measures[3].status(), Status::kNotSupported);
  }
}

TEST(Benchmark, ADamagedOrForeignBaselineIsRefusedWithItsCause) {
  const auto edited = [](const std::string& from, const std::string& to) {
    std::string text = saved_benchmark();
    return text.replace(text.find(from), from.size(), to);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {std::string("{\0}\0", 4), "not UTF-8"},
      {"Command 1: true", "not valid JSON: parse error at line 1"},
      {std::string(20'000, '[') + std::string(20'000, ']'), "not the JSON of"},
      {R"({"schema": 1, "engine": "user", "events": []})", "not the JSON of"},
      {R"({"schema": 1, "kind": "compare", "machine": "", "commands": []})", ".commands is empty"},
      {edited(R"("schema": 1)", R"("schema": 2)"), "has schema 2"},
      {edited(R"("runs": 3)", R"("runs": 4)"),
       ".commands[0].measures[0].values must have one entry for each"},
      {edited(R"("values": [)", R"("values": [-)"), "values[0] is out of range"},
      {edited(R"("values": [)", R"("values": ["1", )"), "values[0] is not a number"},
      {edited(R"("values": [)", R"("values": [1e999, )"), "not valid JSON"},
      {edited(R"("mean": )", R"("mean": 1)"), "is not the mean of the values"},
      {edited(R"("counted")", R"("not supported")"), "status does not match"},
      {edited(R"("unit")", R"("units")"), "unit is missing"}};
  for (const auto& one : cases)
    EXPECT_TRUE(contains(error_of([&] { read_benchmark_json(one.first, "f"); }), one.second));
}

TEST(Benchmark, NoEditOfABaselineGivesAnythingButAResultOrAnError) {
  const std::string whole = saved_benchmark();
  expect_property([&] {
    std::string text = whole;
    const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, text.size()));
    text.replace(at, *rc::gen::inRange<std::size_t>(0, 12),
                 *rc::gen::element<std::string>("", "0", "null", "[]", "{}", "\"", "e40", "true"));
    std::string table;
    error_of([&] {
      const std::optional baseline = Baseline{"f", read_benchmark_json(text, "f")};
      const Benchmark now = two_commands({1, 2}, {3, 4});
      write_benchmark_table(evaluate_benchmark(now, baseline, Threshold{5, {"page-faults"}}),
                            [&](std::string_view part) { table += part; });
    });
    RC_ASSERT(table.find("nan") == std::string::npos);
  });
}

TEST(SimpleCommand, AnyOtherSyntaxIsLeftToTheShell) {
  for (const char* line :
       {"a | b", "a >f", "a;b", "a &", "a $X", "a \"$X\"", "a `b`", "a *.c", "a ~/f", "a {b,c}",
        "(a)", "! a", "a #b", "a\nb", "a 'b", "a \\", "X=1", ""})
    EXPECT_FALSE(parse_simple_command(line)) << line;
  const SimpleCommand command = parse_simple_command(R"(X='a b' Y= p Z=1 '|$' "")").value();
  EXPECT_EQ(command.assignments, (Words{"X=a b", "Y="}));
  EXPECT_EQ(command.words, (Words{"p", "Z=1", "|$", ""}));
}

TEST(SimpleCommand, ItsWordsAreThoseThatTheShellMakes) {
  std::mt19937 random(20261226);
  constexpr std::string_view kLetters = "ab  \t''\"\"\\\\$#!=*|~%]\n";
  std::string script;
  std::string expected;
  for (int found = 0; found < 2000;) {
    std::string line = "show ";
    for (auto size = random() % 12; size > 0; --size) line += kLetters[random() % kLetters.size()];
    const auto command = parse_simple_command(line);
    if (!command) continue;
    ++found;
    script += line + "\n";
    for (const std::string& word : command->words) expected += "<" + word + ">";
  }
  const TempDir folder;
  const std::string file =
      folder.write("lines", "show() { printf '<%s>' show \"$@\"; }\n" + script);
  EXPECT_EQ(run({"/bin/sh", file}).out, expected);
}

}  // namespace
}  // namespace perftally::test
