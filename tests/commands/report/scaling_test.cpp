// `report` on samples that carry the enabled and running times of their counter.
#include <random>

#include "support/profiles.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

// As `perf record --running-time -e cycles:S` writes it for a command, with an id for each CPU.
PerfFile timed_samples_file(const std::vector<std::uint64_t>& ids, std::uint64_t format = 0) {
  perf_event_attr attr = sampling_attr(
      PERF_SAMPLE_IP | PERF_SAMPLE_ID | PERF_SAMPLE_READ | kPlainSample,
      format | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
  attr.type = PERF_TYPE_HARDWARE;
  attr.inherit = true;
  PerfFile file;
  file.event("cycles", attr, ids);
  return file;
}

// One thread, which counts 1 in each nanosecond whether or not it has a counter.
class TimedThread {
 public:
  TimedThread(PerfFile& file, int tid) : file_(file), tid_(tid) {}

  void wait_for_counter(std::uint64_t ns) { enabled_ns_ += ns; }
  void run_to_sample(std::uint64_t id, std::uint64_t ns) {
    enabled_ns_ += ns;
    const std::uint64_t running_ns = running_ns_[id] += ns;
    file_.sample({.at = {tid_, tid_, enabled_ns_, 0, id},
                  .values = {{id, running_ns}},
                  .enabled_ns = enabled_ns_,
                  .running_ns = running_ns});
  }
  double true_count() const { return static_cast<double>(enabled_ns_); }

 private:
  PerfFile& file_;
  int tid_;
  std::uint64_t enabled_ns_ = 0;
  std::map<std::uint64_t, std::uint64_t> running_ns_;
};

TEST(ReportScaling, EachThreadIsScaledByItsOwnTimes) {
  for (const std::uint64_t format : {0U, unsigned{PERF_FORMAT_GROUP}}) {
    std::mt19937 random(20261230);
    PerfFile file = timed_samples_file({1}, format);
    TimedThread waiting(file, 7);
    TimedThread whole(file, 8);
    for (int sample = 0; sample < 200; ++sample) {
      waiting.wait_for_counter(random() % 3 == 0 ? random() % 9000 : 0);
      waiting.run_to_sample(1, 1000);
      whole.run_to_sample(1, 1000);
    }
    const Result result = report(file);
    EXPECT_EQ(result.row("cycles", 7).value, 200'000);
    EXPECT_NEAR(result.row("cycles", 7).scaled, waiting.true_count(), 1);
    EXPECT_EQ(result.row("cycles", 8).scaled, 200'000);
    const double both = waiting.true_count() + whole.true_count();
    EXPECT_NEAR(result.events.at("cycles").scaled, both, 1);

    const TempDir folder;
    const Folded folded = fold({"report", folder.write("data", file.bytes())});
    EXPECT_NEAR(static_cast<double>(folded.sum()), both, 1);
  }
}

TEST(ReportScaling, TimeOnAnotherCpuIsNoMultiplexing) {
  for (const std::uint64_t wait_ns : {0U, 3000U}) {
    PerfFile file = timed_samples_file({1, 2, 3});
    TimedThread thread(file, 7);
    for (std::uint64_t sample = 0; sample < 90; ++sample) {
      thread.wait_for_counter(sample > 0 ? wait_ns : 0);
      thread.run_to_sample(1 + sample / 5 % 3, 1000);
    }
    EXPECT_EQ(report(file).row("cycles", 7).scaled, thread.true_count());
  }
}

}  // namespace
}  // namespace perftally::test
