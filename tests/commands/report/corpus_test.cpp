// `report` on recordings from other machines and projects, against the figures kept with them.
#include <filesystem>
#include <sstream>

#include "base/files.h"
#include "base/strings.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

const std::string kCorpus = outside_data("");

class RealFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kCorpus + "perfdata")) GTEST_SKIP() << kNeedsOutsideData;
  }

  // Returns the paths that end in `suffix`, without the suffix.
  static Words stems(const std::string& suffix) {
    Words paths;
    for (const std::string& folder : {kCorpus + "perfdata/", kCorpus + "recordings/"})
      for (const std::string& name : list_directory(folder))
        if (name.ends_with(suffix))
          paths.push_back(folder + name.substr(0, name.size() - suffix.size()));
    EXPECT_FALSE(paths.empty()) << suffix;
    return paths;
  }

  // Without the heading.
  static std::vector<Words> table(const std::string& path) {
    const std::string text = read_file(path);
    std::vector<Words> rows;
    for (const std::string_view line :
         split(std::string_view(text).substr(text.find('\n')), "\n")) {
      const std::vector<std::string_view> cells = split(line, "\t");
      rows.emplace_back(cells.begin(), cells.end());
    }
    return rows;
  }

  static Sums listed_sums(const std::string& path) {
    Sums sums;
    for (const Words& row : table(path))
      sums[{row.at(0), std::stoi(row.at(1))}] = {std::stoll(row.at(2)), std::stoll(row.at(3))};
    return sums;
  }
};

TEST_F(RealFiles, EachGivesPerfsSamplesAndPeriodsByEventAndTid) {
  for (const std::string& path : stems(".expected.tsv")) {
    SCOPED_TRACE(path);
    const Sums expected = listed_sums(path + ".expected.tsv");
    for (const Outcome& outcome :
         {report_path(path, {"--no-merge"}), report_piped(path, {"--no-merge"})}) {
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      if (outcome.status != 0) break;
      EXPECT_FALSE(contains(outcome.err, "cut short"));
      EXPECT_EQ(sums_of(parse_result(outcome.out)), expected);
    }
  }
}

TEST_F(RealFiles, ThoseThatPerfRefusesGiveAnotherDecodersFigures) {
  // That decoder did not name the events.
  const auto nameless = [](const Sums& sums) {
    std::multiset<std::tuple<int, std::int64_t, std::int64_t>> rows;
    for (const auto& [key, sum] : sums) rows.emplace(key.second, sum.samples, sum.period);
    return rows;
  };
  for (const std::string& path : stems(".unverified.tsv")) {
    SCOPED_TRACE(path);
    const Outcome outcome = report_path(path);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    if (outcome.status != 0) continue;
    EXPECT_EQ(nameless(sums_of(parse_result(outcome.out))),
              nameless(listed_sums(path + ".unverified.tsv")));
  }
}

TEST_F(RealFiles, WeightsAddUpToPerfs) {
  for (const std::string& path : stems(".weights.tsv")) {
    const Result result = result_of(report_path(path));
    for (const Words& row : table(path + ".weights.tsv")) {
      Words found{row.at(0), "0", "0", "0", "0"};
      for (const WeightJson& weight : result.weights) {
        if (weight.event != row.at(0)) continue;
        found[1] = std::to_string(weight.samples);
        const std::size_t column = weight.field == "weight" ? 2 : weight.field == "ins_lat" ? 3 : 4;
        found[column] = std::to_string(weight.sum);
      }
      EXPECT_EQ(found, row) << path;
    }
  }
}

// The resource usage that each thread with the tid 500 reported, by name.
std::map<std::string, Usage> generations_in(const std::string& notes) {
  std::map<std::string, Usage> generations;
  for (const std::string_view line : split(notes, "\n")) {
    if (!line.starts_with("500 ")) continue;
    std::istringstream words{std::string(line.substr(4))};
    std::string name;
    words >> name;
    Usage& usage = generations[name];
    words >> usage.faults >> usage.switches >> usage.cpu_ns;
  }
  return generations;
}

TEST_F(RealFiles, AReusedTidGivesThreeRowsThatMatchGetrusage) {
  for (const char* name :
       {"p612-tid-reuse-growing", "p612-tid-reuse-shrinking", "p73-tid-reuse-growing"}) {
    SCOPED_TRACE(name);
    const std::string stem = kCorpus + "recordings/" + name;
    const auto truth = generations_in(read_file(stem + ".txt"));
    std::vector<RowJson> rows = result_of(report_path(stem + ".data")).rows;
    std::erase_if(rows, [](const RowJson& row) { return row.tid != 500; });
    std::multiset<std::string> clocked;
    std::multiset<std::string> faulted;
    for (const RowJson& row : rows) {
      const Usage& usage = truth.at(row.comm);
      SCOPED_TRACE(row.comm + " " + row.event);
      // Up to 1 ms follows the last sample, and these threads hardly fault or switch in that time.
      if (row.event.starts_with("cpu-clock")) {
        clocked.insert(row.comm);
        EXPECT_LE(std::abs(row.value - usage.cpu_ns), 1'100'000);
      } else if (row.event.starts_with("page-faults")) {
        faulted.insert(row.comm);
        EXPECT_LE(std::abs(row.value - usage.faults), 2);
      } else {
        EXPECT_LE(std::abs(row.value - usage.switches), 1);
      }
    }
    EXPECT_EQ(clocked, (std::multiset<std::string>{"gen0", "gen1", "gen2"}));
    EXPECT_EQ(faulted, clocked);
  }
}

TEST_F(RealFiles, AStatFileGivesTheIntervalsThatPerfPrintedLive) {
  const std::string path = kCorpus + "recordings/p612-stat-per-die-interval.data";
  std::vector<std::int64_t> cycles;
  for (const Result& interval : parse_intervals(report_path(path, {"-I", "100"}).out)) {
    const RowJson row = interval.rows_of("msr/tsc/").at(0);
    EXPECT_EQ(std::pair(row.place.socket, row.place.die), std::pair(0, 0));
    cycles.push_back(row.value);
  }
  // The file ends with readings that no round closes, and that perf did not print.
  EXPECT_EQ(cycles, (std::vector<std::int64_t>{490906599, 492207253, 491547470, 249999445}));
  EXPECT_EQ(result_of(report_path(path)).events.at("msr/tsc/").total, 1724660767);
}

}  // namespace
}  // namespace perftally::test
