// Histograms, memory levels, and the scaling of sums of counters.
#include <algorithm>
#include <numeric>

#include "formats/writer.h"
#include "model/ledger.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

rc::Gen<std::uint64_t> any_weight(int least_shift) {
  return rc::gen::apply([](std::uint64_t bits, int shift) { return bits >> shift; },
                        rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()),
                        rc::gen::resize(100, rc::gen::inRange(least_shift, 64)));
}

TEST(Histograms, BucketsCoverEveryWeightOnce) {
  EXPECT_EQ(Histogram::bucket_min(0), 0U);
  EXPECT_EQ(Histogram::bucket_max(PT_BUCKETS - 1), UINT64_MAX);
  for (std::uint32_t index = 0; index < PT_BUCKETS; ++index) {
    EXPECT_EQ(pt_bucket_of(Histogram::bucket_min(index)), index);
    EXPECT_EQ(pt_bucket_of(Histogram::bucket_max(index)), index);
  }
}

TEST(Histograms, SumsAreExactAndPercentilesWithinThirteenPercent) {
  expect_property([] {
    auto values =
        *rc::gen::nonEmpty(rc::gen::container<std::vector<std::uint64_t>>(any_weight(12)));
    std::array<Histogram, 2> halves;
    for (const std::uint64_t value : values) halves.at(*rc::gen::inRange(0U, 2U)).add(value);
    const Histogram whole = halves[0] += halves[1];

    std::sort(values.begin(), values.end());
    RC_ASSERT(whole.count() == values.size());
    RC_ASSERT(whole.sum() == std::accumulate(values.begin(), values.end(), std::uint64_t{0}));
    RC_ASSERT(whole.min() == values.front() && whole.max() == values.back());
    for (unsigned percent = 1; percent <= 100; ++percent) {
      const auto exact = static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]);
      RC_ASSERT(std::abs(static_cast<double>(whole.percentile(percent)) - exact) <= 0.13 * exact);
    }
  });
}

TEST(Histograms, AWordIsThreeFieldsOrOne) {
  const perf_sample_weight word{.var1_dw = 0x80000001, .var2_w = 0x8002, .var3_w = 0x8003};
  Weights parts;
  parts.add(word.full, PT_WEIGHT_STRUCT);
  EXPECT_EQ(std::tuple(parts.fields[0].sum(), parts.fields[1].sum(), parts.fields[2].sum()),
            std::tuple(0x80000001U, 0x8002U, 0x8003U));
  Weights plain;
  plain.add(word.full, PT_PLAIN_WEIGHT);
  EXPECT_EQ(plain.fields[0].sum(), word.full);
  EXPECT_EQ(plain.fields[1].count(), 0U);
}

TEST(MemoryLevels, AreNamedFromTheNumberOrTheOlderBits) {
  const std::uint64_t hit = PERF_MEM_S(LVL, HIT);
  const std::vector<std::pair<std::uint64_t, std::string>> cases{
      {0, "unknown"},
      {PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA), "unknown"},
      {hit | PERF_MEM_S(LVL, LFB), "LFB"},
      {hit | PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, NA), "L2"},
      {hit | PERF_MEM_S(LVL, REM_CCE1), "remote cache"},
      {hit | PERF_MEM_S(LVL, REM_RAM2), "remote RAM"},
      {hit | PERF_MEM_S(LVL, UNC), "uncached"},
      {PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L3), "L3 miss"},
      {hit | PERF_MEM_S(LVLNUM, PMEM) | PERF_MEM_S(REMOTE, REMOTE), "remote PMEM"}};
  for (const auto& [source, name] : cases)
    EXPECT_EQ(level_name(MemoryLevel{pt_memory_level(source)}), name);
}

std::string print_loads(Format format) {
  const Keys keys{.mem = true};
  Ledger ledger(keys, 1);
  for (const std::uint64_t latency : {5U, 6U, 6U, 300U}) {
    Weights weights;
    weights.add(latency, PT_WEIGHT_STRUCT);
    ledger.add_total_weights(0, weights);
    ledger.add_weights({}, kAnyCpu, 0, MemoryLevel{latency < 10 ? 1U : 13U}, weights,
                       {.count = 10, .samples = 1});
  }
  const RunInfo run{{.keys = keys, .keeps_weights = true}, {{.name = "loads", .column = 0}}};
  std::string text;
  write_report(reconcile(run, {.totals = {{{45, 9, 9, 4}}},
                               .rows = ledger.rows(),
                               .weights = ledger.take_weights()}),
               {.format = format}, true, [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(WeightOutput, ATableDrawsTheFieldsThatWereMeasured) {
  const std::string table = print_loads(Format::kTable);
  EXPECT_TRUE(contains(table,
                       "weight of loads: 4 samples, min 5, mean 79.2, p50 6, p99 300, max 300\n"
                       "    4   to    7  3  75.0%  " +
                           std::string(40, '#') +
                           "\n       ...\n"
                           "  256   to  511  1  25.0%  " +
                           std::string(14, '#') + "\n"));
  EXPECT_FALSE(contains(table, "ins_lat"));
}

TEST(WeightOutput, CsvHasColumnsForEachField) {
  const std::string csv = print_loads(Format::kCsv);
  EXPECT_TRUE(
      contains(csv, "event,mem,value,scaled,unit,samples,status,weight_samples,weight_sum,"));
  EXPECT_TRUE(contains(csv, "loads,L1,30,30,,3,counted,3,17,5,6,6,6,3,0,0,0,0,0,3,0,0,0,0,0\n"));
  EXPECT_TRUE(contains(csv, "loads,,5,5,,0,unattributed" + std::string(18, ',') + "\n"));
}

TEST(Scaling, ASumOfCountersScalesEachByItsOwnTimes) {
  Tally sum = with_own_scaling({1000, 100, 100});
  sum += with_own_scaling({5, 100, 25});
  EXPECT_EQ(sum.full_count(), 1020);
  EXPECT_EQ(std::tuple(sum.count, sum.enabled_ns, sum.running_ns), std::tuple(1005U, 200U, 125U));

  // One that never ran is taken to be like the others.
  sum += with_own_scaling({0, 100, 0});
  EXPECT_EQ(sum.full_count(), 1530);
}

}  // namespace
}  // namespace perftally::test
