// `report` on PEBS records in Intel PT data, against what was put in and against real perf.
#include <fmt/core.h>

#include <sstream>

#include "support/fake/perf_file.h"
#include "support/fake/pt_trace.h"
#include "support/product.h"

namespace perftally::test {
namespace {

struct PebsSums {
  std::int64_t samples = 0;
  std::int64_t periods = 0;
  std::int64_t weight = 0;
  std::int64_t ins_lat = 0;

  bool operator==(const PebsSums&) const = default;
};

std::ostream& operator<<(std::ostream& stream, const PebsSums& sums) {
  return stream << fmt::format("{} samples, periods {}, weight {}, ins_lat {}", sums.samples,
                               sums.periods, sums.weight, sums.ins_lat);
}

// By "EVENT PID/TID".
using PebsRows = std::map<std::string, PebsSums>;

struct PtSetup {
  bool per_cpu = true;
  bool all_tasks = false;
  bool snapshots = false;
  bool with_stores = false;
  bool frequency = false;
  std::uint64_t weight = PERF_SAMPLE_WEIGHT_STRUCT;
  FileVariant form;
};

// What `perf record -e '{intel_pt/branch=0/,mem-loads/aux-output/pp}'` writes of process 100, with
// two rings: one for each of CPUs 0 and 1, or one for each of threads 100 and 101.
class PtRecording {
 public:
  // Each event's id on ring 1 is one more.
  static constexpr std::uint64_t kTraceId = 10, kLoadsId = 20, kStoresId = 30;

  explicit PtRecording(const PtSetup& setup = {}) : setup_(setup), file_(setup.form) {
    file_.machine({{}, {.core = 1}});
    file_.feature(feature_bit::kCpuid, file_.body().counted("GenuineIntel,6,190,0"));
    add_events();
    const std::uint64_t switches = setup.all_tasks ? 3 : setup.per_cpu ? 2 : 0;
    // The type of trace, then the words that go with Intel PT.
    Bytes info = file_.body().u32(1).u32(0).u64(kPmu).u64(kShift).u64(kMultiplier).u64(kZero);
    info.u64(1).u64(kTscBit).u64(0x800).u64(switches);
    info.u64(setup.snapshots ? 1 : 0).u64(setup.per_cpu ? 1 : 0);
    file_.record(record_type::kAuxtraceInfo, info.raw(std::string(7 * std::size_t{8}, '\0')));
    file_.comm(stamp(0, 100, 1), "main", true);
    file_.fork(stamp(0, 101, 2), 100, 100);
    for (const int ring : {0, 1})
      file_.sideband(PERF_RECORD_ITRACE_START, file_.body().i32(100).i32(100 + ring),
                     stamp(ring, 100 + ring, 10));
  }

  void switch_in(int cpu, int tid, std::uint64_t tsc) {
    file_.sideband(PERF_RECORD_SWITCH, file_.body(), stamp(cpu, tid, tsc));
  }

  void switch_out(int cpu, int tid, int next_tid, std::uint64_t tsc) {
    file_.sideband(PERF_RECORD_SWITCH_CPU_WIDE, file_.body().i32(100).i32(next_tid),
                   stamp(cpu, tid, tsc), PERF_RECORD_MISC_SWITCH_OUT);
  }

  void slot(int ring, std::uint64_t id, std::uint64_t counter, std::uint64_t tsc) {
    file_.sideband(PERF_RECORD_AUX_OUTPUT_HW_ID, file_.body().u64(counter),
                   stamp(ring, 100 + ring, tsc, id));
  }

  // It follows on from the ring's last buffer.
  void buffer(int ring, const std::string& bytes) {
    const std::string padded = Bytes().raw(bytes).align().str();
    Bytes head = file_.body().u64(padded.size()).u64(offsets_[ring]).u64(1'000'000).i32(ring);
    head.i32(tid_of(ring)).i32(setup_.per_cpu ? ring : -1).u32(0);
    file_.record(record_type::kAuxtrace, head, 0, padded);
    offsets_[ring] += bytes.size();
  }

  PerfFile& file() { return file_; }

  Outcome report(const Words& options) const {
    return run(Words{kPerftally, "report", folder_.write("pt.data", file_.bytes())} + options);
  }

  Result result(const Words& options = {}) const {
    const Outcome outcome = report(Words{"--format", "json"} + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_result(outcome.out);
  }

  std::string perf_script(const std::string& fields) const {
    const Outcome outcome = run({"perf", "script", "--itrace=o", "-F", "raw:" + fields, "-i",
                                 folder_.write("pt.data", file_.bytes())});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  PebsRows our_rows() const {
    PebsRows rows;
    for (const RowJson& row : result().rows) {
      if (row.samples == 0) continue;
      PebsSums& sums = rows[fmt::format("{} {}/{}", row.event, row.pid, row.tid)];
      sums = {row.samples, row.value};
      for (const WeightJson& weights : row.weights) {
        if (weights.field == "weight") sums.weight = weights.sum;
        if (weights.field == "ins_lat") sums.ins_lat = weights.sum;
      }
    }
    return rows;
  }

  PebsRows perfs_rows() const {
    const bool has_ins_lat = setup_.weight == PERF_SAMPLE_WEIGHT_STRUCT;
    std::istringstream lines(
        perf_script(std::string("pid,tid,period,event,weight") + (has_ins_lat ? ",ins_lat" : "")));
    PebsRows rows;
    for (std::string line; std::getline(lines, line);) {
      std::string task;
      std::string event;
      PebsSums one;
      std::istringstream(line) >> task >> one.periods >> event >> one.weight >> one.ins_lat;
      PebsSums& sums = rows[event.substr(0, event.size() - 1) + " " + task];
      sums = {sums.samples + 1, sums.periods + one.periods, sums.weight + one.weight,
              sums.ins_lat + one.ins_lat};
    }
    return rows;
  }

  void expect_of_both(const PebsRows& rows) const {
    EXPECT_EQ(perfs_rows(), rows);
    EXPECT_EQ(our_rows(), rows);
  }

 private:
  static constexpr std::uint64_t kPmu = 8, kTscBit = 0x400;
  // A TSC of 2 GHz.
  static constexpr std::uint64_t kShift = 31, kMultiplier = 1U << 30, kZero = 5'000'000'000;

  static RecordOrigin stamp(int ring, int tid, std::uint64_t tsc, std::uint64_t id = kTraceId) {
    return {100, tid, kZero + tsc / 2, ring, id + static_cast<std::uint64_t>(ring)};
  }

  int tid_of(int ring) const { return setup_.all_tasks ? -1 : setup_.per_cpu ? 100 : 100 + ring; }

  void add_events() {
    // Without rings per CPU, perf asks for no times.
    const std::uint64_t fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                 (setup_.per_cpu ? PERF_SAMPLE_TIME | PERF_SAMPLE_CPU : 0);
    perf_event_attr trace = sampling_attr(fields);
    trace.type = kPmu;
    // Bit 0 without bit 13 turns branches off.
    trace.config = kTscBit | 1;
    trace.exclude_kernel = 1;
    trace.context_switch = setup_.per_cpu;
    file_.event("intel_pt", trace, {kTraceId, kTraceId + 1});

    perf_event_attr pebs =
        sampling_attr(fields | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC | setup_.weight);
    pebs.type = PERF_TYPE_RAW;
    pebs.config = 0x5d0;
    pebs.sample_period = 1000;
    pebs.freq = setup_.frequency;
    pebs.precise_ip = 2;
    pebs.aux_output = 1;
    file_.event("loads", pebs, {kLoadsId, kLoadsId + 1});
    pebs.config = 0x6d0;
    pebs.sample_period = 7;
    if (setup_.with_stores) file_.event("stores", pebs, {kStoresId, kStoresId + 1});

    Bytes index = file_.body().u64(setup_.with_stores ? 6 : 4);
    for (std::uint64_t id = kTraceId; id <= (setup_.with_stores ? kStoresId : kLoadsId); id += 10)
      for (const int ring : {0, 1})
        for (const int word :
             {static_cast<int>(id) + ring, ring, setup_.per_cpu ? ring : -1, tid_of(ring)})
          index.u64(static_cast<std::uint64_t>(word));
    file_.record(record_type::kIdIndex, index);
  }

  PtSetup setup_;
  PerfFile file_;
  std::map<int, std::uint64_t> offsets_;
  TempDir folder_;
};

// Records with these latency words, 100 ticks apart, after a PSB.
std::string pt_loads(std::uint64_t tsc, const std::vector<std::uint64_t>& latencies) {
  PtTrace trace;
  trace.psb(tsc);
  for (const std::uint64_t latency : latencies) {
    tsc += 100;
    trace.tsc(tsc).pebs({tsc, latency});
  }
  return trace.str();
}

TEST(PebsInTrace, BothLayoutsOfTheLatencyWordGiveWeights) {
  PtRecording recording;
  recording.buffer(0, pt_loads(1000, {30, 0x12345, 0xffffffff}));
  recording.buffer(1, pt_loads(1000, {two_latencies(200, 9), 0xaaaa0007bbbb0005}));
  recording.expect_of_both({{"loads 100/100", {3, 3000, 30 + 0x12345 + 0xffffffffLL, 0}},
                            {"loads 100/101", {2, 2000, 207, 14}}});
  EXPECT_EQ(recording.result().lost(), 0);
}

TEST(PebsInTrace, APlainWeightIsTheAccessLatencyAlone) {
  PtRecording recording({.weight = PERF_SAMPLE_WEIGHT});
  recording.buffer(0, pt_loads(1000, {30, two_latencies(200, 9)}));
  recording.expect_of_both({{"loads 100/100", {2, 2000, 230, 0}}});
}

TEST(PebsInTrace, ATransactionsCyclesStandInForALatencyOfZero) {
  PtRecording recording;
  PtTrace trace;
  trace.psb(1000).pebs({.tsc = 1100, .transaction = 0x500000040});
  recording.buffer(0, trace.pebs({.tsc = 1200, .latency = 3, .transaction = 900}).str());
  recording.expect_of_both({{"loads 100/100", {2, 2000, 0x43, 0}}});
}

TEST(PebsInTrace, AFrequencyLeavesThePeriodsUnknown) {
  PtRecording recording({.frequency = true});
  recording.buffer(0, pt_loads(1000, {30, 40}));
  recording.expect_of_both({{"loads 100/100", {2, 0, 70, 0}}});
}

TEST(PebsInTrace, ShortItemsAndBothEndsOfARecordAreRead) {
  PtRecording recording;
  PtTrace trace;
  trace.psb(1000).block(pt_block::kBasic, {{0, 0x8048000}, {1, 1}}, 4);
  trace.block(pt_block::kMemory, {{2, 5}}, 4).end();
  trace.block(pt_block::kRegisters, {{0, 0x246}, {1, 0x8048004}}, 4);
  for (const std::string& packet : pt_packets_within_blocks()) trace.raw(packet);
  trace.blocks({1200, 60}).end_at(0x401000).blocks({.latency = 700, .address = 0}).end_at(0x1000);
  recording.buffer(0, trace.str());
  recording.expect_of_both({{"loads 100/100", {3, 3000, 765, 0}}});
}

TEST(PebsInTrace, ASampleBelongsToTheThreadThatRanOnItsCpu) {
  for (const bool has_own_time : {true, false}) {
    PtRecording recording;
    recording.file().fork({200, 200, 5'000'000'100, 0, PtRecording::kTraceId}, 100, 100);
    recording.switch_in(0, 101, 1150);
    recording.switch_in(1, 100, 1160);
    recording.file().sideband(PERF_RECORD_SWITCH, Bytes(),
                              {200, 200, 5'000'000'625, 0, PtRecording::kTraceId});
    recording.file().finish_round();
    PtTrace trace;
    trace.psb(1000);
    for (const std::uint64_t tsc : {1100U, 1200U, 1300U})
      trace.tsc(tsc).pebs({has_own_time ? tsc : 0, tsc});
    recording.buffer(0, trace.str());
    recording.buffer(1, pt_loads(1000, {1, 2, 4}));
    recording.expect_of_both({{"loads 100/100", {3, 3000, 1106, 0}},
                              {"loads 100/101", {2, 2000, 1201, 0}},
                              {"loads 200/200", {1, 1000, 1300, 0}}});
  }
}

TEST(PebsInTrace, OnWholeCpusASwitchOutNamesTheNextThread) {
  PtRecording recording({.all_tasks = true});
  recording.switch_out(0, 100, 101, 1150);
  recording.buffer(0, pt_loads(1000, {1, 2, 4}));
  recording.expect_of_both(
      {{"loads 100/100", {1, 1000, 1, 0}}, {"loads 100/101", {2, 2000, 6, 0}}});
}

TEST(PebsInTrace, AThreadsOwnRingNeedsNoSwitches) {
  PtRecording recording({.per_cpu = false});
  recording.buffer(0, pt_loads(1000, {1, 2}));
  recording.buffer(1, pt_loads(1000, {4}));
  recording.file().exit({100, 101, 0, 0, PtRecording::kTraceId + 1});
  recording.file().exit({100, 100, 0, 0, PtRecording::kTraceId});
  recording.expect_of_both(
      {{"loads 100/100", {2, 2000, 3, 0}}, {"loads 100/101", {1, 1000, 4, 0}}});
  EXPECT_EQ(recording.result().row("loads", 101).comm, "main");
}

TEST(PebsInTrace, EventsAreToldApartByTheirCountersOnEachRing) {
  for (const bool per_cpu : {true, false}) {
    PtRecording recording({.per_cpu = per_cpu, .with_stores = true});
    PtTrace trace;
    trace.psb(1000).pebs({1100, 1, 0b001}).pebs({1200, 20, 0b100}).pebs({1300, 300, 0b101});
    recording.buffer(0, trace.str());
    recording.buffer(1, trace.str());
    recording.slot(0, PtRecording::kLoadsId, 0, 20);
    recording.slot(0, PtRecording::kStoresId, 2, 20);
    recording.slot(1, PtRecording::kLoadsId, 2, 20);
    recording.slot(1, PtRecording::kStoresId, 0, 20);
    recording.expect_of_both({{"loads 100/100", {2, 2000, 301, 0}},
                              {"stores 100/100", {2, 14, 320, 0}},
                              {"loads 100/101", {2, 2000, 320, 0}},
                              {"stores 100/101", {2, 14, 301, 0}}});
  }
}

TEST(PebsInTrace, ACounterCanPassToAnotherEvent) {
  PtRecording recording({.with_stores = true});
  recording.slot(0, PtRecording::kLoadsId, 0, 20);
  recording.slot(0, PtRecording::kStoresId, 0, 1150);
  recording.buffer(0, pt_loads(1000, {1, 2, 4}));
  recording.expect_of_both({{"loads 100/100", {1, 1000, 1, 0}}, {"stores 100/100", {2, 14, 6, 0}}});
}

// perf gives such a record to the first event.
TEST(PebsInTrace, ARecordOfAnUnknownCounterIsLost) {
  PtRecording recording({.with_stores = true});
  recording.slot(0, PtRecording::kStoresId, 0, 20);
  recording.buffer(0, PtTrace().psb(1000).pebs({1100, 1, 0b01}).pebs({1200, 2, 0b10}).str());
  EXPECT_EQ(recording.our_rows(), (PebsRows{{"stores 100/100", {1, 7, 1, 0}}}));
  EXPECT_EQ(recording.result().losses.at("records"), 1);
}

TEST(PebsInTrace, RecordsSpanBuffersOfInterleavedRings) {
  const std::string bytes = pt_loads(1000, {1, 2, 4, 8});
  // Within the first record: after an item, after a block's start, and before the end.
  const std::vector<std::size_t> cuts{0, 50, 71, 107, bytes.size()};
  PtRecording recording;
  for (std::size_t cut = 1; cut < cuts.size(); ++cut)
    for (const int ring : {0, 1})
      recording.buffer(ring, bytes.substr(cuts[cut - 1], cuts[cut] - cuts[cut - 1]));
  const PebsRows rows{{"loads 100/100", {4, 4000, 15, 0}}, {"loads 100/101", {4, 4000, 15, 0}}};
  recording.expect_of_both(rows);

  // perf cannot read a packet that is itself cut in two.
  PtRecording torn;
  for (std::size_t at = 0; at < bytes.size(); at += 13)
    for (const int ring : {0, 1}) torn.buffer(ring, bytes.substr(at, 13));
  EXPECT_EQ(torn.our_rows(), rows);
}

TEST(PebsInTrace, AnOverflowAndGarbageCountAsLosses) {
  PtRecording recording;
  PtTrace trace;
  trace.psb(1000).pebs({1100, 1}).blocks({1200, 2}).overflow().fup(0x401000).pebs({1300, 4});
  recording.buffer(0, trace.raw({0x05}).psb(1500).pebs({1600, 16}).str());
  recording.expect_of_both({{"loads 100/100", {3, 3000, 21, 0}}});
  EXPECT_EQ(recording.result().losses.at("records"), 2);
}

TEST(PebsInTrace, OverlappingSnapshotsCountOnce) {
  const std::string bytes = pt_loads(1000, {1, 2}) + pt_loads(2000, {4, 8}) + pt_loads(3000, {16});
  PtRecording recording({.snapshots = true});
  recording.buffer(0, bytes.substr(0, bytes.size() - pt_loads(3000, {16}).size() - 30));
  recording.buffer(0, bytes.substr(50));
  recording.buffer(0, bytes.substr(50));
  recording.buffer(0, pt_loads(9000, {32}));
  recording.expect_of_both({{"loads 100/100", {6, 6000, 63, 0}}});
}

TEST(PebsInTrace, APipeIsReadLikeAFile) {
  PtRecording recording({.form = {.pipe = true}});
  recording.buffer(0, pt_loads(1000, {30, two_latencies(200, 9)}));
  EXPECT_EQ(recording.our_rows(), (PebsRows{{"loads 100/100", {2, 2000, 230, 9}}}));
}

TEST(PebsInTrace, LoadsHaveTheirMemoryLevels) {
  PtRecording recording;
  PtTrace trace;
  trace.psb(1000);
  for (const std::uint64_t source : {0x01U, 0x21U, 0x03U, 0x06U, 0x0aU})
    trace.pebs({.tsc = 1100, .latency = source, .source = source});
  recording.buffer(0, trace.str());

  std::map<std::string, std::int64_t> sums;
  for (const WeightJson& weights : recording.result().weights_by_mem)
    if (weights.field == "weight") sums[weights.mem] = weights.sum;
  EXPECT_EQ(sums,
            (std::map<std::string, std::int64_t>{{"L1", 0x22}, {"L2", 3}, {"L3", 6}, {"RAM", 10}}));
}

TEST(PebsInTrace, ReportSaysThatBranchesAreNotDecoded) {
  PtRecording recording;
  recording.buffer(0, pt_loads(1000, {30}));
  EXPECT_TRUE(contains(recording.report({}).err, "branches"));
}

}  // namespace
}  // namespace perftally::test
