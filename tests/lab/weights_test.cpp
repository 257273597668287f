// Histograms of weights against the module's own log of the loads that it sampled.
#include <algorithm>
#include <array>
#include <numeric>
#include <sstream>

#include "lab/guest.h"

namespace perftally::test {
namespace {

class Weights : public GuestTest {};

constexpr std::array kFields{"weight", "ins_lat", "var3"};
const Words kJob = workload({"spinners", "15", "30"});

struct Load {
  int tid = 0;
  std::string comm;
  std::array<std::int64_t, 3> weights{};
  std::string level;
};
using Loads = std::vector<Load>;

Loads only(Loads loads, const std::function<bool(const Load&)>& wanted) {
  std::erase_if(loads, std::not_fn(wanted));
  return loads;
}

// Returns the logged loads of the workload's threads, from its exec on. Per-CPU counters sample
// other tasks too.
Loads emitted_for(const Measurement& run) {
  std::set<int> tids{run.truth.at(0).pid};
  for (const Truth& truth : run.truth) tids.insert(truth.tid);
  Loads loads;
  std::istringstream log(read_file("/proc/lab_pmu"));
  for (Load load;
       log >> load.tid >> load.comm >> load.weights[0] >> load.weights[1] >> load.weights[2];) {
    std::getline(log >> std::ws, load.level);
    if (tids.contains(load.tid) && load.comm != "perftally") loads.push_back(load);
  }
  return loads;
}

void expect_field(const WeightJson& found, std::vector<std::int64_t> values) {
  std::sort(values.begin(), values.end());
  ASSERT_EQ(found.samples, static_cast<std::int64_t>(values.size()));
  EXPECT_EQ(found.sum, std::accumulate(values.begin(), values.end(), std::int64_t{0}));
  EXPECT_EQ(found.min, values.front());
  EXPECT_EQ(found.max, values.back());
  for (const auto& [percent, given] : {std::pair(50U, found.p50), {99U, found.p99}}) {
    const auto exact = static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]);
    EXPECT_NEAR(static_cast<double>(given), exact, 0.13 * exact) << percent;
  }
  std::int64_t below = 0;
  for (const auto& [most, count] : found.buckets)
    EXPECT_EQ(below += count,
              std::upper_bound(values.begin(), values.end(), most) - values.begin());
  EXPECT_EQ(below, found.samples);
}

void expect_weights(const std::vector<WeightJson>& found, const Loads& loads,
                    std::size_t fields = 3) {
  ASSERT_EQ(found.size(), fields);
  for (std::size_t field = 0; field < fields; ++field) {
    SCOPED_TRACE(kFields.at(field));
    std::vector<std::int64_t> values;
    for (const Load& load : loads) values.push_back(load.weights.at(field));
    EXPECT_EQ(found[field].field, kFields.at(field));
    expect_field(found[field], values);
  }
}

Measurement sample_loads(const std::string& engine, const Words& more = {}) {
  return measure(Words{"record", "--engine", engine, "-e", "mem-loads", "-c", "160"} + more, kJob);
}

void expect_each_thread(const Measurement& run, std::size_t fields = 3) {
  const Loads loads = emitted_for(run);
  ASSERT_GT(loads.size(), 80U);
  expect_weights(run.result().weights, loads, fields);
  for (const Truth& truth : run.truth)
    expect_weights(run.result().row("mem-loads", truth.tid).weights,
                   only(loads, [&](const Load& load) { return load.tid == truth.tid; }), fields);
  EXPECT_EQ(run.result().lost(), 0) << run.outcome.err;
}

// The fixed period also shows that no samples are batched past BPF.
TEST_F(Weights, AllThreeFieldsAreExactForEachThread) {
  load_module();
  for (const std::string& engine : sampling_engines()) {
    SCOPED_TRACE(engine);
    const Measurement run = sample_loads(engine);
    expect_each_thread(run);
    EXPECT_GE(run.result().weights.at(0).min, 30) << "the default ldlat";
    EXPECT_FALSE(contains(run.outcome.err, "WEIGHT"));
    EXPECT_GT(run.result().events.at("mem-loads").total, 45'000) << "one in each microsecond";
  }
}

TEST_F(Weights, ARefusedStructFallsBackToPlainWeightsAndSaysSoOnce) {
  load_module({"model=old"});
  for (const char* engine : {"auto", "user"}) {
    const Measurement run =
        sample_loads(engine, {"-W", "-e", "cycles/period=1000000,name=cycles/"});
    expect_each_thread(run, 1);
    const std::string& err = run.outcome.err;
    EXPECT_TRUE(contains(err, "refuses PERF_SAMPLE_WEIGHT_STRUCT"));
    EXPECT_EQ(err.find("refuses"), err.rfind("refuses"));
    EXPECT_TRUE(contains(err, "samples of cycles carry no weights"));
  }
}

// The period is about as long as the part of an exec that comes before the command is first
// counted.
TEST_F(Weights, ASampleJustBeforeTheCommandBeginsIsNoLoss) {
  load_module();
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Measurement run = measure({"record", "-W", "-e", "cycles", "-c", "50000"}, {"true"});
    EXPECT_EQ(run.result().losses.at("weights"), 0) << run.outcome.err;
  }
}

// Each thread sets its own name, and BPF creates its row in the task_rename tracepoint.
TEST_F(Weights, ASampleInsideAThreadsFirstHookIsNoLoss) {
  load_module();
  const Measurement run =
      measure({"record", "--engine", "percpu", "-W", "-e", "cycles", "-c", "50000"},
              workload({"short", "300", "1", "1"}));
  EXPECT_EQ(run.result().losses.at("weights"), 0) << run.outcome.err;
}

TEST_F(Weights, EachMemoryLevelHasItsRow) {
  load_module();
  for (const char* engine : {"auto", "user"}) {
    const Measurement run = sample_loads(engine, {"--by", "mem", "-e", "faults/period=1000/"});
    const Loads loads = emitted_for(run);
    ASSERT_EQ(run.result().rows.size(), 5U) << "and none of the faults";
    for (const RowJson& row : run.result().rows) {
      SCOPED_TRACE(row.mem);
      const Loads own = only(loads, [&](const Load& load) { return load.level == row.mem; });
      expect_weights(row.weights, own);
      EXPECT_EQ(row.value, 160 * static_cast<std::int64_t>(own.size()));
      std::vector<WeightJson> of_level = run.result().weights_by_mem;
      std::erase_if(of_level, [&](const WeightJson& one) { return one.mem != row.mem; });
      expect_weights(of_level, own);
    }
  }
}

TEST_F(Weights, EachIntervalHasItsOwnHistogram) {
  load_module();
  const Measurement run =
      measure({"record", "-W", "-c", "160", "-I", "20"}, Words{"taskset", "-c", "1"} + kJob);
  const Loads loads = emitted_for(run);
  std::size_t intervals = 0;
  auto next = loads.begin();
  for (const Result& interval : run.results) {
    if (interval.weights.empty()) continue;
    ASSERT_LE(interval.weights[0].samples, loads.end() - next);
    const auto first = std::exchange(next, next + interval.weights[0].samples);
    expect_weights(interval.weights, {first, next});
    ++intervals;
  }
  EXPECT_EQ(next, loads.end());
  EXPECT_GE(intervals, 2U);
}

TEST_F(Weights, AMapThatFillsUpIsEmptiedInTime) {
  load_module();
  const Measurement run =
      measure({"record", "-e", "mem-loads", "-c", "100", "--max-threads", "512"},
              Words{"taskset", "-c", "1"} + workload(Words{"spinners"} + Words(24, "6")));
  expect_each_thread(run);
  std::size_t buckets = 0;
  for (const RowJson& row : run.result().rows)
    for (const WeightJson& field : row.weights) buckets += field.buckets.size();
  EXPECT_GT(buckets, 2 * 512U) << "more than the map holds";
}

TEST_F(Weights, LoadsGetTheLeaderThatThePmuDemands) {
  load_module({"model=aux"});
  for (const char* engine : {"auto", "user"}) expect_each_thread(sample_loads(engine));
  for (const char* events : {"{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30,name=mem-loads/}:P",
                             "cpu/event=0xcd,umask=1,ldlat=30,name=mem-loads/pp"})
    expect_each_thread(measure({"record", "--engine", "user", "-e", events, "-c", "160"}, kJob));
  const Measurement counting = measure({"stat", "-e", "mem-loads"}, {"true"});
  EXPECT_TRUE(contains(counting.outcome.err, "only while it samples"));
  EXPECT_EQ(counting.result().events.at("mem-loads").status, "not counted");
}

TEST_F(Weights, WithIbsOnlyTheLoadsHaveWeights) {
  load_module({"model=ibs"});
  const Measurement run = measure({"record", "-e", "mem-loads", "-c", "100"}, kJob);
  expect_each_thread(run);
  EXPECT_GT(run.result().events.at("mem-loads").samples,
            run.result().weights.at(0).samples * 3 / 2);
  EXPECT_EQ(run.result().events.at("mem-loads").unit, "cycles");

  const Result raw = measure({"record", "-a", "--engine", "user", "-W", "-c", "1600", "-e",
                              "ibs_op//,cycles/freq=100/pp"},
                             kJob)
                         .result();
  EXPECT_GT(raw.weights.at(0).max, 0);
  EXPECT_EQ(raw.weights.at(2).max, 0) << "IBS leaves var3 unset";
  EXPECT_GT(raw.events.at("cycles/freq=100/pp").samples, 0);
}

}  // namespace
}  // namespace perftally::test
