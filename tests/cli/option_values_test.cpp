// Values as people type them: times with units, and lists with spaces.
#include <fmt/core.h>

#include <random>

#include "support/product.h"

namespace perftally::test {
namespace {

class OptionValues : public KernelTest {};

// top's interval is at most a day, and it finds that out before it looks for a terminal.
bool is_at_most_a_day(const std::string& time) {
  return !contains(run({kPerftally, "top", "-I", time}).err, "-I cannot be");
}

TEST(Durations, EachUnitHasItsExactLength) {
  for (const auto& [day, more] :
       std::vector<std::pair<std::string, std::string>>{{"86400000", "86400001"},
                                                        {"86400000ms", "86400001 MS"},
                                                        {"86400S", "86400.000000001s"},
                                                        {"1440m", "1441min"},
                                                        {" 24 hours\r", "24h1ns"},
                                                        {"1.0d", "1d1us"},
                                                        {"86400000000us", "86400000001us"}}) {
    EXPECT_TRUE(is_at_most_a_day(day)) << day;
    EXPECT_FALSE(is_at_most_a_day(more)) << more;
  }
}

TEST(Durations, PartsAddUp) {
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    const auto hours = random() % 24;
    const auto minutes = random() % 60;
    const auto ms = (24 - hours) * 3'600'000 - minutes * 60'000;
    const auto with = [&](auto rest) {
      return fmt::format("{}h{}m{}.{:03}s", hours, minutes, rest / 1000, rest % 1000);
    };
    EXPECT_TRUE(is_at_most_a_day(with(ms))) << with(ms);
    EXPECT_FALSE(is_at_most_a_day(with(ms + 1))) << with(ms + 1);
  }
}

TEST(Durations, AnInvalidOneIsRefusedAndTheHintNamesTheDefaultUnit) {
  for (const char* time :
       {"", "s", "1.5", "1,5s", "1..5s", "-5s", "5x", "1s1m", "1m30", "99999999999999999999d"})
    EXPECT_TRUE(contains(run({kPerftally, "record", "--timeout", time, "true"}).err,
                         "a bare whole number is milliseconds"))
        << time;
}

TEST_F(OptionValues, EveryTimeOfARunTakesAUnit) {
  for (const char* command : {"stat", "record"}) {
    const Measurement run =
        measure({command, "-D", "10ms", "-I", "1m", "--timeout", "0.2s"}, {"sleep", "1000"});
    EXPECT_EQ(run.results.size(), 1U);
    EXPECT_GE(run.result().duration_ns, 200'000'000);
  }
}

TEST_F(OptionValues, AListContinuesAfterASpace) {
  for (const Words& list :
       {Words{"-e", "page-faults,", "cs"}, Words{"-e", "page-faults", ",", "cs"},
        Words{"--event=page-faults,", "cs"}, Words{"-epage-faults", ",cs"},
        Words{"-e", "page-faults", "cs"}}) {
    const Outcome outcome =
        run(Words{kPerftally, "stat", "--format", "json", "-o", "-"} + list + Words{"--", "true"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(parse_result(outcome.out).events.size(), 2U);
  }
  // comm is a program too.
  const Outcome keys =
      run({kPerftally, "record", "--format", "csv", "--by", "cpu,", "comm", "true"});
  EXPECT_EQ(keys.status, 0) << keys.err;
  EXPECT_TRUE(contains(keys.out, ",true,"));

  const Process first({"sleep", "1000"});
  const Process second({"sleep", "1000"});
  const std::string one = std::to_string(first.pid());
  const std::string two = std::to_string(second.pid());
  EXPECT_TRUE(
      contains(run({kPerftally, "stat", "-p", one, two, "true"}).err, "'" + one + "," + two + "'"));
  EXPECT_EQ(run({kPerftally, "stat", "-p", one + ",", "echo", "--", "1"}).out, "-- 1\n");
}

}  // namespace
}  // namespace perftally::test
