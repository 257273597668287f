// Where results go, and what they look like from the outside.
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/strings.h"
#include "support/product.h"

namespace perftally::test {
namespace {

class Output : public KernelTest {};

TEST_F(Output, StatPrintsOnStandardErrorAndRecordOnStandardOutput) {
  const Outcome stat = run({kPerftally, "stat", "echo", "own"});
  EXPECT_EQ(stat.out, "own\n");
  EXPECT_TRUE(contains(stat.err, "page-faults"));
  EXPECT_TRUE(contains(run({kPerftally, "stat", "-o", "-", "true"}).out, "page-faults"));

  const Outcome record = run({kPerftally, "record", "true"});
  EXPECT_TRUE(contains(record.out, "total, 1 thread"));
  EXPECT_EQ(record.err, "");
}

TEST_F(Output, ALongTableIsCutUnlessAllRowsAreAskedFor) {
  const Words job{"sh", "-c", "exec \"$0\" short 99 1 1 >/dev/null", kWorkload};
  const std::string cut = run(Words{kPerftally, "record"} + job).out;
  EXPECT_TRUE(contains(cut, "(80 more)"));
  EXPECT_TRUE(contains(cut, "total, 100 threads"));
  EXPECT_GT(split(run(Words{kPerftally, "record", "--all-rows"} + job).out, "\n").size(), 100U);
}

TEST_F(Output, WithoutAKeyAnEventHasOneRow) {
  const Result result =
      measure({"stat", "-e", "Page-Faults , cs"}, workload({"fork", "100"})).result();
  ASSERT_EQ(result.rows.size(), 2U);
  EXPECT_EQ(result.rows_of("Page-Faults").at(0).value, result.events.at("Page-Faults").total);
  EXPECT_EQ(result.rows[0].fields, (std::set<std::string>{"event", "value", "scaled", "samples"}));
}

TEST_F(Output, ParsesInADecimalCommaLocaleAndWithOddNames) {
  const TempDir folder;
  ASSERT_EQ(run({"localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"}).status, 0);
  const Words german{"env", "LOCPATH=" + folder.path(), "LC_ALL=de_DE.UTF-8"};
  const Words record = german + Words{kPerftally, "record", "-e", "page-faults", "-o"};
  const Words odd = workload({"names", "a,\"b\nc\xff", "100"});

  EXPECT_EQ(run(record + Words{"/dev/null", "printf", "%.1f", "2"}).out, "2,0");
  ASSERT_EQ(run(record + Words{folder / "r.json"} + odd).status, 0);
  EXPECT_EQ(parse_result(read_file(folder / "r.json")).rows.at(0).comm, "a,\"b\nc\uFFFD");

  ASSERT_EQ(run(record + Words{folder / "r.csv"} + odd).status, 0);
  const char* reader =
      "import csv, sys\n"
      "[row] = csv.DictReader(open(sys.argv[1], newline='', encoding='utf-8'))\n"
      "print(ascii(row['comm']), float(row['scaled']) == int(row['value']) > 100)";
  EXPECT_EQ(run({"/usr/bin/python3", "-c", reader, folder / "r.csv"}).out,
            "'a,\"b\\nc\\ufffd' True\n");
}

TEST_F(Output, AFileKeepsItsOldContentsUntilTheNewOnesAreWhole) {
  const TempDir folder;
  const std::string file = folder.write("out", "old");
  {
    const Process killed({kPerftally, "record", "-o", file, kWorkload, "linger", "1"});
    killed.await_output("ready");
  }
  const Outcome full = run({kPerftally, "record", "--format", "json", "-o", file, "true"}, [] {
    const rlimit small{200, 200};
    setrlimit(RLIMIT_FSIZE, &small);
  });
  EXPECT_EQ(full.status, 125);
  EXPECT_TRUE(contains(full.err, "File too large"));
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Output, AFileKeepsItsModeAndALinkItsTarget) {
  const TempDir folder;
  const std::string file = folder.write("file", "old");
  chmod(file.c_str(), 0600);
  std::filesystem::create_symlink("file", folder / "link");
  ASSERT_EQ(run({kPerftally, "stat", "-o", folder / "link", "true"}).status, 0);
  EXPECT_TRUE(contains(read_file(file), "page-faults"));
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0600});
}

TEST_F(Output, IntervalsReachAFileAsTheyEnd) {
  const TempDir folder;
  Process perftally(
      {kPerftally, "stat", "-a", "-I", "20", "--format", "csv", "-e", "cs", "-o", folder / "out"});
  await("three lines", [&] { return split(read_file(folder / "out"), "\n").size() >= 3; });
  perftally.send(SIGTERM);
  EXPECT_EQ(perftally.wait().status, 0);
  const std::string text = read_file(folder / "out");
  EXPECT_EQ(text.rfind("time_ns,event,value"), 0U) << "one header, at the top";
}

TEST_F(Output, AReaderThatStallsDoesNotHoldUpASignal) {
  const TempDir folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const Fd pipe(open((folder / "pipe").c_str(), O_RDWR | O_CLOEXEC));
  Process perftally(
      {kPerftally, "record", "-a", "-I", "1", "-o", folder / "pipe", kWorkload, "linger", "1"});
  const pid_t command = std::stoi(perftally.await_output("\n").substr(6));
  await("a full pipe", [&] { return !is_ready(pipe.get(), POLLOUT); });

  perftally.send(SIGTERM);
  EXPECT_TRUE(contains(perftally.wait().err, "nothing reads"));
  EXPECT_FALSE(is_running(command));
}

TEST_F(Output, AClockSaysThatItIgnoresModes) {
  EXPECT_TRUE(
      contains(measure({"stat", "-e", "task-clock:u"}, {"true"}).outcome.err, "every mode"));
}

TEST_F(Output, AnEventThatTheMachineLacksIsNotSupported) {
  const std::string lacking = "software/config=999/";
  const Measurement stat =
      measure({"stat", "--per-thread", "-e", "{" + lacking + ",faults}"}, {"true"});
  EXPECT_EQ(stat.result().events.at(lacking).status, "not supported");
  EXPECT_GT(stat.result().events.at("faults").total, 0);
  EXPECT_TRUE(contains(stat.outcome.err, "no such event"));
  EXPECT_EQ(measure({"stat", "-e", lacking}, {"false"}).outcome.status, 1);
  EXPECT_EQ(run({kPerftally, "record", "-e", lacking, "true"}).status, 125);
}

}  // namespace
}  // namespace perftally::test
