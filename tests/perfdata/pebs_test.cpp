// PEBS records in Intel PT data: packets, buffers, and the samples that come of them.
#include <algorithm>

#include "perfdata/intel_pt/pebs_trace.h"
#include "support/fake/pt_trace.h"
#include "support/property.h"

namespace perftally::test {
namespace {

using Latencies = std::vector<std::uint64_t>;

// A file with one event, whose clock is the TSC.
class PebsFeed {
 public:
  explicit PebsFeed(bool snapshots = false, std::uint64_t shift = 0)
      : trace_(file_info_,
               std::vector<std::uint64_t>{8, shift, 1, 0, 1, 0, 0, 0, snapshots ? 1U : 0U, 0}) {}

  void piece(std::string_view bytes) {
    trace_.scan(std::as_bytes(std::span(bytes)),
                [&](const PebsSample& sample) { samples.push_back(sample); });
  }

  // Pads it, as perf does.
  PebsFeed& buffer(std::string bytes, const AuxBuffer& head = {}) {
    trace_.begin(head);
    bytes.resize((bytes.size() + 7) / 8 * 8);
    piece(bytes);
    return *this;
  }

  Latencies latencies() const {
    Latencies all;
    for (const PebsSample& sample : samples) all.push_back(sample.items.latency);
    return all;
  }

  PebsTrace& trace() { return trace_; }

  std::vector<PebsSample> samples;

 private:
  static PerfDataInfo one_event() {
    PerfDataInfo file_info{.events = {{.ids = {EventId{1}}}}, .counters = {{EventId{1}, {}}}};
    file_info.events[0].attr.aux_output = 1;
    return file_info;
  }

  PerfDataInfo file_info_ = one_event();
  PebsTrace trace_;
};

void expect_latencies(const PtTrace& trace, const Latencies& latencies, std::uint64_t lost) {
  PebsFeed feed;
  EXPECT_EQ(feed.buffer(trace.str()).latencies(), latencies);
  EXPECT_EQ(feed.trace().lost(), lost);
}

std::size_t any_index(std::size_t size) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, size));
}

struct DrawnTrace {
  std::string bytes;
  Latencies latencies;
  // For each record, where the PSB before it begins and where its own BEP ends.
  std::vector<std::pair<std::size_t, std::size_t>> extents;
};

DrawnTrace any_pt_trace(bool with_tsc_packets = true) {
  const std::vector<std::string> within = pt_packets_within_blocks();
  const std::vector<std::string> between = pt_packets_between_blocks();
  DrawnTrace drawn;
  PtTrace trace;
  std::size_t psb = 0;
  for (std::uint64_t time = 1, last = 1 + any_index(12); time <= last; ++time) {
    if (time == 1 || any_index(3) == 0) {
      psb = trace.str().size();
      trace.psb(with_tsc_packets ? time : 0);
    }
    drawn.latencies.push_back(*rc::gen::arbitrary<std::uint64_t>());
    trace.raw(between[any_index(between.size())]);
    trace.block(pt_block::kRegisters, {{0, 0x246}, {2, 0}}, any_index(2) == 0 ? 4 : 8);
    trace.raw(within[any_index(within.size())]);
    trace.blocks({.tsc = time, .latency = drawn.latencies.back()});
    drawn.extents.emplace_back(psb, trace.str().size() + 2);
    any_index(2) == 0 ? trace.end() : trace.end_at(0x1000);
  }
  drawn.bytes = trace.str();
  return drawn;
}

TEST(PebsPackets, EveryKindIsSteppedOver) {
  for (const auto& packets : {pt_packets_within_blocks(), pt_packets_between_blocks()}) {
    for (const std::string& packet : packets) {
      SCOPED_TRACE(testing::PrintToString(packet));
      expect_latencies(PtTrace().psb(1).raw(packet).pebs({.latency = 7}), {7}, 0);
    }
  }
}

TEST(PebsPackets, TimingAndPowerDoNotEndABlock) {
  for (const std::string& packet : pt_packets_within_blocks()) {
    SCOPED_TRACE(testing::PrintToString(packet));
    PtTrace trace;
    trace.psb(1).block(pt_block::kMemory, {{0, 1}}, 4).raw(packet).tsc(2);
    expect_latencies(trace.raw({2 << 3 | 4, 7, 0, 0, 0}).end(), {7}, 0);
  }
}

TEST(PebsPackets, ItemsOfOtherBlocksAndOfEarlierRecordsAreNotTaken) {
  PtTrace trace;
  trace.psb(1).blocks({.latency = 7}).block(pt_block::kBranches, {{2, 8}});
  trace.block(pt_block::kVectors, {{2, 9}, {31, 9}}).block(31, {{2, 10}}).end();
  expect_latencies(trace.block(pt_block::kBasic, {{0, 1}}).end(), {7, 0}, 0);
}

TEST(PebsPackets, NothingIsReadFromGarbageToTheNextPsb) {
  PtTrace trace;
  trace.pebs({.latency = 1}).psb(1).pebs({.latency = 2}).raw({0x05}).pebs({.latency = 3});
  expect_latencies(trace.raw({0x02, 0x82, 0x02}).psb(2).pebs({.latency = 4}), {2, 4}, 1);
}

TEST(PebsPackets, AnEndlessCycleCountIsGarbage) {
  expect_latencies(PtTrace().psb(1).raw(std::string(99, '\xff')).psb(2).pebs({.latency = 4}), {4},
                   1);
}

TEST(PebsPackets, AnOverflowLosesOnlyTheRecordThatItTears) {
  expect_latencies(PtTrace().psb(1).blocks({.latency = 1}).overflow().pebs({.latency = 2}), {2}, 1);
}

TEST(PebsPackets, APsbIsFoundWhereverARecordIsCutShort) {
  const std::string whole = PtTrace().blocks({.latency = 1}).str();
  for (std::size_t size = 3; size <= whole.size(); ++size) {
    SCOPED_TRACE(size);
    PtTrace trace;
    expect_latencies(trace.psb(1).raw(whole.substr(0, size)).psb(2).pebs({.latency = 2}), {2}, 1);
  }
}

TEST(PebsPackets, APayloadMayEndLikeThePsbThatFollows) {
  expect_latencies(PtTrace().psb(1).raw({0x3d, 0x02, 0x82}).psb(2).pebs({.latency = 2}), {2}, 0);
}

TEST(PebsPackets, ARecordThatTheFileEndsInIsLost) {
  expect_latencies(PtTrace().psb(1).pebs({.latency = 1}).blocks({.latency = 2}), {1}, 1);
}

TEST(PebsPackets, TheAddressIsTheBasicItemOrTheRegisterOrTheTraces) {
  constexpr std::uint64_t kKernel = 0xffffffff81000000;
  PtTrace trace;
  trace.psb(1).block(pt_block::kRegisters, {{1, 0x20}}).blocks({.address = 0x10}).end_at(0x30);
  trace.block(pt_block::kRegisters, {{1, 0x20}}).blocks({.address = 0}).end_at(0x30);
  trace.blocks({.address = 0}).end_at(kKernel);
  trace.blocks({.address = 0}).raw({0x02, 0xb3, 0x3d, 0x34, 0x12}).pebs({.address = 0});

  PebsFeed feed;
  std::vector<std::uint64_t> addresses;
  for (const PebsSample& one : feed.buffer(trace.str()).samples)
    addresses.push_back(one.items.address);
  EXPECT_EQ(addresses,
            (std::vector<std::uint64_t>{0x10, 0x20, kKernel, kKernel + 0x1234, kKernel + 0x1234}));
}

TEST(PebsBuffers, AnySplitIntoBuffersAndPiecesGivesTheSameRecords) {
  expect_property([] {
    const DrawnTrace drawn = any_pt_trace();
    PebsFeed feed;
    for (std::size_t offset = 0; offset < drawn.bytes.size();) {
      std::string bytes = drawn.bytes.substr(offset, 1 + any_index(40));
      feed.trace().begin({.offset = offset});
      offset += bytes.size();
      bytes.resize((bytes.size() + 7) / 8 * 8);
      for (std::size_t at = 0, size = 0; at < bytes.size(); at += size)
        feed.piece(bytes.substr(at, size = any_index(12)));
    }
    RC_ASSERT(feed.latencies() == drawn.latencies);
    RC_ASSERT(feed.trace().lost() == 0U);
    RC_ASSERT(feed.samples.back().items == PebsFeed().buffer(drawn.bytes).samples.back().items);
  });
}

TEST(PebsBuffers, ARecordComesOutOnceWhereverItsFupIsCut) {
  PtTrace trace;
  trace.psb(1).blocks({.latency = 1, .address = 0}).end_at(0x123456789abc).pebs({.latency = 2});
  const std::string& bytes = trace.str();
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    PebsFeed feed;
    feed.buffer(bytes.substr(0, cut)).buffer(bytes.substr(cut), {.offset = cut});
    EXPECT_EQ(feed.latencies(), (Latencies{1, 2})) << cut;
  }
}

TEST(PebsBuffers, RecordsAfterAnyGarbageAreAllFound) {
  expect_property([] {
    const DrawnTrace drawn = any_pt_trace();
    std::string garbage = any_pt_trace().bytes;
    for (int count = 0; count < 20; ++count)
      garbage[any_index(garbage.size())] = static_cast<char>(any_index(256));
    garbage.resize(any_index(garbage.size()));

    const Latencies found = PebsFeed().buffer(garbage + drawn.bytes).latencies();
    RC_ASSERT(found.size() >= drawn.latencies.size());
    RC_ASSERT(std::equal(drawn.latencies.rbegin(), drawn.latencies.rend(), found.rbegin()));
  });
}

TEST(PebsBuffers, NoRecordIsJoinedAcrossAGap) {
  PebsFeed feed;
  feed.buffer(PtTrace().psb(1).pebs({.latency = 1}).blocks({.latency = 2}).str());
  feed.buffer(PtTrace().end().psb(2).pebs({.latency = 3}).str(), {.offset = 4096});
  EXPECT_EQ(feed.latencies(), (Latencies{1, 3}));
  EXPECT_EQ(feed.trace().lost(), 1U);
}

TEST(PebsBuffers, OverlappingSnapshotsGiveEachRecordOnce) {
  expect_property([] {
    const DrawnTrace drawn = any_pt_trace(any_index(2) == 0);
    PebsFeed feed(true);
    std::map<std::size_t, std::uint64_t> expected;
    for (std::size_t from = 0, to = 0; to < drawn.bytes.size(); from += any_index(to - from + 1)) {
      to = std::min(to + any_index(300), drawn.bytes.size());
      feed.buffer(drawn.bytes.substr(from, to - from));
      for (std::size_t index = 0; index < drawn.extents.size(); ++index)
        if (drawn.extents[index].first >= from && drawn.extents[index].second <= to)
          expected[index] = drawn.latencies[index];
    }
    Latencies latencies;
    for (const auto& [index, latency] : expected) latencies.push_back(latency);
    RC_ASSERT(feed.latencies() == latencies);
  });
}

TEST(PebsBuffers, RingsBeyondAnyMachinesAreLost) {
  const std::string bytes = PtTrace().psb(1).pebs({}).str();
  PebsFeed feed;
  for (std::uint32_t ring = 0; ring < 20000; ++ring) feed.buffer(bytes, {.ring = ~ring});
  EXPECT_EQ(feed.samples.size(), 16384U);
  EXPECT_EQ(feed.trace().lost(), 20000U - 16384);
}

TEST(PebsTimes, ATscPacketTakesItsTopByteFromTheBuffer) {
  constexpr std::uint64_t kWrap = std::uint64_t{3} << 56;
  PtTrace trace;
  trace.psb(kWrap - 5).pebs({}).tsc(kWrap + 5).pebs({}).pebs({.tsc = kWrap + 7});
  PebsFeed feed;
  feed.buffer(trace.str(), {.reference = kWrap + 100});
  ASSERT_EQ(feed.samples.size(), 3U);
  EXPECT_EQ(feed.samples[0].time_ns, kWrap - 5);
  EXPECT_EQ(feed.samples[1].time_ns, kWrap + 5);
  EXPECT_EQ(feed.samples[2].time_ns, kWrap + 7);
}

TEST(PebsTimes, WithoutAUsableClockASampleFollowsTheOtherRecords) {
  PebsFeed feed(false, 64);
  feed.buffer(PtTrace().psb(1).pebs({.tsc = 2}).str(), {.tid = Tid{11}});
  EXPECT_GT(feed.samples.at(0).time_ns, 500U);
  feed.trace().follow({500, Pid{10}, Tid{11}, ExitRecord{}});

  Record got;
  feed.trace().deliver(feed.samples.at(0), [&](const Record& record) { got = record; });
  EXPECT_EQ(got.time_ns, 500U);
  EXPECT_EQ(got.pid, Pid{10});
  EXPECT_EQ(got.tid, Tid{11});
}

}  // namespace
}  // namespace perftally::test
