// report --diff on recorded runs, whose page faults are known.
#include <filesystem>
#include <sstream>

#include "base/csv_reader.h"
#include "support/profiles.h"

namespace perftally::test {
namespace {

class Differences : public KernelTest {
 protected:
  // Runs a copy of one of two similar programs under that name, and saves its profile.
  std::string saved_run(const std::string& program, const std::string& name,
                        const char* pages) const {
    std::filesystem::copy(profiled(program), folder_ / name);
    let_files_age();
    std::string path = folder_ / (name + ".pprof");
    const Outcome outcome = run(
        Words{kPerftally} + record_each_fault("auto", {"-o", path, folder_ / name, "work", pages}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return path;
  }

  static std::string diff(const Words& arguments) {
    const Outcome outcome = run(Words{kPerftally, "report", "--diff"} + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  const TempDir folder_;
};

TEST_F(Differences, ARebuiltAndRenamedProgramLinesUp) {
  const Words files{saved_run("red", "old", "300"), saved_run("red-fixed", "new", "900")};

  const std::vector<CsvRow> rows = read_csv(diff(files + Words{"--format", "csv"}), ',');
  EXPECT_EQ(rows.at(1).at(1), "red_work");
  EXPECT_EQ(rows[1].at(2), "old => new");
  EXPECT_TRUE(faults_match_pages(std::stoll(rows[1].at(4)), 300));
  EXPECT_TRUE(faults_match_pages(std::stoll(rows[1].at(5)), 900));

  const Words lines = lines_with(diff(files + Words{"--format", "folded"}), "twin_entry;red_work ");
  ASSERT_EQ(lines.size(), 1U);
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::istringstream(lines[0].substr(lines[0].find("red_work ") + 9)) >> before >> after;
  EXPECT_TRUE(faults_match_pages(before, 300));
  EXPECT_TRUE(faults_match_pages(after, 900));
}

TEST_F(Differences, TheTableMarksFunctionsThatCameAndWentAlsoAgainstPerfData) {
  const std::string data = folder_ / "perf.data";
  ASSERT_EQ(run(perf_recording(data, {"-g", "-e", "page-faults", "-c", "1"}) +
                Words{profiled("tan"), "work", "500"})
                .status,
            0);
  const std::string table = diff({saved_run("red", "red", "300"), data});
  EXPECT_TRUE(contains(lines_with(table, "tan_work").at(0), " new "));
  EXPECT_TRUE(contains(lines_with(table, "red_work").at(0), " gone "));
  EXPECT_LT(table.find("tan_work"), table.find("red_work"));
}

TEST_F(Differences, RunsWithoutACommonEventAreRefused) {
  const std::string clock = folder_ / "clock.pprof";
  ASSERT_EQ(run({kPerftally, "record", "-e", "cpu-clock", "-o", clock, "true"}).status, 0);
  const Outcome outcome =
      run({kPerftally, "report", "--diff", saved_run("red", "red", "1"), clock});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_TRUE(contains(outcome.err, "has page-faults, and the new one has cpu-clock"));
}

}  // namespace
}  // namespace perftally::test
