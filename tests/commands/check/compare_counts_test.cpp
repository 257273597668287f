// Unit tests of `check`: the comparison of fake counts, and the parser of --against.
#include <fmt/core.h>

#include "commands/check/file/external_rows.h"
#include "commands/check/live/compare_counts.h"
#include "support/property.h"

namespace perftally::test {
namespace {

using Kind = EventReading::Kind;

// One event on one CPU. Thread 10 starts thread 11, and both exit.
class FakeRun {
 public:
  explicit FakeRun(Kind kind) {
    kernel.events = {
        {.kind = kind, .has_percpu_counter = kind == Kind::kClock, .has_exit_counter = true}};
    account_.add_id(EventId{1}, {});
  }

  // Returns the kind and tid of each disagreement. The kernel's count of thread 10 is 1,000.
  std::vector<std::string> disagreements(std::uint64_t leader_bpf, std::uint64_t child_bpf,
                                         std::uint64_t child_kernel) {
    ThreadHistory history(1);
    for (const Record& record :
         std::vector<Record>{{1, Pid{10}, Tid{10}, CommRecord{}},
                             {2, Pid{10}, Tid{11}, ForkRecord{Tid{10}}},
                             {3, Pid{10}, Tid{11}, ExitRecord{}},
                             {4, Pid{10}, Tid{11}, ReadRecord{{{EventId{1}, child_kernel}}}},
                             {9'000'000, Pid{10}, Tid{10}, ExitRecord{}}})
      history.observe(record, account_.consume(record));
    kernel.events[0].read = 1000 + child_kernel;
    kernel.counters = {{EventId{1}, 0, Tid{10}, 1000 + child_kernel}};

    Snapshot sums{.totals = {{{leader_bpf + child_bpf, 1, 1}}}, .rows = Rows(1)};
    sums.rows.cells(sums.rows.append({.tid = Tid{10}}))[0].count = leader_bpf;
    sums.rows.cells(sums.rows.append({.tid = Tid{11}}))[0].count = child_bpf;
    const Report bpf = reconcile({.events = {{.name = "e", .column = 0}}}, sums);
    std::vector<std::string> kinds;
    for (const Finding& finding : compare_counts({bpf, {}, history, kernel}).findings)
      if (!finding.explained)
        kinds.push_back(fmt::format("{} {}", finding.kind, raw(*finding.tid)));
    return kinds;
  }

  KernelCounts kernel{.per_task = true, .end_ns = 100'000'000};

 private:
  Ledger ledger_{{}, 1};
  SampleAggregator account_{{}, ledger_};
};

using Kinds = std::vector<std::string>;
constexpr std::uint64_t kSecond = 1'000'000'000;

TEST(CompareCounts, OnePageFaultIsADisagreement) {
  EXPECT_EQ(FakeRun(Kind::kFault).disagreements(1000, 50, 50), Kinds{});
  EXPECT_EQ(FakeRun(Kind::kFault).disagreements(1000, 51, 50), Kinds{"count 11"});
  EXPECT_EQ(FakeRun(Kind::kFault).disagreements(999, 50, 50), Kinds{"count 10"});
}

TEST(CompareCounts, TwoClocksMayDifferOnlyByTheirAllowance) {
  EXPECT_EQ(FakeRun(Kind::kClock).disagreements(1000, kSecond * 103 / 100, kSecond), Kinds{});
  EXPECT_EQ(FakeRun(Kind::kClock).disagreements(1000, kSecond * 105 / 100, kSecond),
            Kinds{"count 11"});
  FakeRun with_steal(Kind::kClock);
  with_steal.kernel.stolen_ns = kSecond / 50;
  EXPECT_EQ(with_steal.disagreements(1000, kSecond * 105 / 100, kSecond), Kinds{});
}

TEST(CompareCounts, ALateExitHookExcusesOnlyTheLastThreadOfAProcess) {
  const auto late = [](std::uint64_t leader, std::uint64_t child) {
    FakeRun run(Kind::kClock);
    run.kernel.exit_tracepoint_is_late = true;
    return run.disagreements(leader, child, 50);
  };
  EXPECT_EQ(late(80'000'000, 50), Kinds{});
  EXPECT_EQ(late(200'000'000, 50), Kinds{"count 10"}) << "longer than the run went on";
  EXPECT_EQ(late(1000, 80'000'000), Kinds{"count 11"});
}

TEST(ExternalRows, ATidBeyond32BitsIsRefusedAndNotWrapped) {
  for (const std::string tid : {"-4294967295", "-2147483649", "4294967296"})
    EXPECT_NE(error_of([&] {
                parse_external_rows("event,tid,period\ncs," + tid + ",1\n");
              }).find("at most 32 bits"),
              std::string::npos)
        << tid;
}

TEST(ExternalRows, AnyNameAndNumberComeBackAsWritten) {
  expect_property([] {
    const auto name =
        "e" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a,;\t\" \n/"))) +
        "e";
    const auto tid = *rc::gen::arbitrary<std::int32_t>();
    const auto period = *rc::gen::arbitrary<std::uint64_t>();
    const char separator = *rc::gen::element(',', ';', '\t');
    const std::string end = *rc::gen::element("\n", "\r\n", "\r", "\n\n");
    std::string quoted;
    for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);

    const std::vector<ExternalRow> external_rows = parse_external_rows(fmt::format(
        "TID{0}period {0}event{1}{2}{0} {3}{0}\"{4}\"{1}", separator, end, tid, period, quoted));
    RC_ASSERT(external_rows.size() == 1U);
    RC_ASSERT(std::tuple(external_rows[0].event, raw(external_rows[0].tid),
                         external_rows[0].period) == std::tuple(name, tid, period));
  });
}

}  // namespace
}  // namespace perftally::test
