// `report` on large files and slow pipes: its memory, and its progress bar.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>

#include "support/run_report.h"

namespace perftally::test {
namespace {

// One running total that grows by 1 in each sample of 32 bytes. A round has first the even times
// and then the odd ones, so a reader that does not sort them sees the total fall.
PerfFile shuffled_file(std::uint64_t samples, std::uint64_t round, const FileVariant& form = {}) {
  PerfFile file = ticks_file(form, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ);
  // The file builder would take seconds to add this many samples.
  struct {
    perf_event_header header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 32};
    std::uint32_t pid = 7, tid = 7;
    std::uint64_t time = 0, total = 0;
  } sample;
  std::string bytes(round * sizeof sample, '\0');
  for (std::uint64_t done = 0; done < samples; done += round) {
    char* next = bytes.data();
    for (std::uint64_t at = 0; at < round; ++at, next += sizeof sample) {
      sample.time = sample.total = done + (at < round / 2 ? 2 * at + 2 : 2 * at + 1 - round);
      std::memcpy(next, &sample, sizeof sample);
    }
    file.append(bytes, form.compression != 0);
    if (round < samples) file.finish_round();
  }
  return file;
}

// Expects that many samples, each with a period of 1.
long peak_kb(const PerfFile& file, std::uint64_t samples, const Words& options = {}) {
  const TempDir folder;
  const Outcome outcome = run(Words{"time", "-f", "%M", "-o", folder / "peak", kPerftally, "report",
                                    folder.write("perf.data", file.bytes()), "--format", "json"} +
                              options);
  const auto count = static_cast<std::int64_t>(samples);
  EXPECT_EQ(grand_total(result_of(outcome)), (Sum{count, count}));
  return std::stol(read_file(folder / "peak"));
}

constexpr long kSlackKb = 6000;

TEST(ReportMemory, DoesNotGrowWithTheNumberOfRounds) {
  for (const FileVariant& form :
       {FileVariant{}, {.pipe = true, .compression = record_type::kCompressed2, .piece = 60'000}}) {
    SCOPED_TRACE(describe(form));
    EXPECT_LT(peak_kb(shuffled_file(1'000'000, 10'000, form), 1'000'000),
              peak_kb(shuffled_file(200'000, 10'000, form), 200'000) + kSlackKb);
  }
}

TEST(ReportMemory, DoesNotGrowInAFileWithoutRoundsWhichIsStillOrderedExactly) {
  EXPECT_LT(peak_kb(shuffled_file(2'000'000, 2'000'000), 2'000'000),
            peak_kb(shuffled_file(700'000, 700'000), 700'000) + kSlackKb);
}

TEST(ReportMemory, DoesNotGrowWithExitedThreadsThatHaveNoRows) {
  const auto peak_with = [](std::uint64_t threads) {
    PerfFile file = ticks_file({}, kPlainSample);
    for (std::uint64_t number = 1; number <= threads; ++number) {
      const RecordOrigin at{7, 7 + static_cast<int>(number), number * 10'000'000};
      file.fork(at, 7, 7);
      file.sample({at});
      file.exit(at);
      if (number % 1000 == 0) file.finish_round();
    }
    return peak_kb(file, threads, {"--by", "comm"});
  };
  EXPECT_LT(peak_with(80'000), peak_with(10'000) + kSlackKb);
}

// `report -`, with a pause in its input and with a terminal or a file for its messages.
class PausedReport {
 public:
  PausedReport(const std::string& path, const std::string& seconds, bool on_terminal) {
    EXPECT_EQ(grantpt(master_.get()) + unlockpt(master_.get()), 0);
    // Held open, so that what was written can be read after the writer has gone.
    terminal_ = Fd(open(ptsname(master_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    const std::string script = R"({ head -c 1000 "$1"; sleep "$2"; tail -c +1001 "$1"; } |
                                  TERM=xterm "$0" report - --format json)";
    shell_.emplace(Words{"sh", "-c", script, kPerftally, path, seconds}, [&] {
      if (on_terminal) dup2(terminal_.get(), STDERR_FILENO);
    });
  }

  Outcome wait() {
    Outcome outcome = shell_->wait();
    std::array<char, 4096> text{};
    while (is_ready(master_.get(), POLLIN, 20)) {
      const ssize_t size = read(master_.get(), text.data(), text.size());
      if (size <= 0) break;
      outcome.err.append(text.data(), static_cast<std::size_t>(size));
    }
    return outcome;
  }

 private:
  Fd master_{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
  Fd terminal_;
  std::optional<Process> shell_;
};

TEST(ReportProgress, ShowsOnlyOnATerminalAndOnlyAfterASecond) {
  const TempDir folder;
  const std::string path =
      folder.write("perf.data", shuffled_file(100'000, 1000, {.pipe = true}).bytes());
  PausedReport slow(path, "1.5", true);
  PausedReport redirected(path, "1.5", false);
  EXPECT_EQ(PausedReport(path, "0", true).wait().err, "");
  EXPECT_EQ(redirected.wait().err, "");

  const Outcome outcome = slow.wait();
  EXPECT_TRUE(contains(outcome.err, "\r"));
  EXPECT_FALSE(contains(outcome.err, "\n")) << "the bar should leave no line behind";
  EXPECT_EQ(grand_total(result_of(outcome)), (Sum{100'000, 100'000}));
}

}  // namespace
}  // namespace perftally::test
