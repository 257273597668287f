// Unit tests of `check`: the comparison of fake counts, and the parser of --against.
#include <fmt/core.h>

#include "commands/check/file/claims.h"
#include "commands/check/live/evidence.h"
#include "support/property.h"

namespace perftally::test {
namespace {

using Kind = WitnessedEvent::Kind;

// One event on one CPU. Thread 10 starts thread 11, and both exit.
class MadeUpRun {
 public:
  explicit MadeUpRun(Kind kind) {
    kernel.events = {{.kind = kind, .has_twin = kind == Kind::kClock, .has_teller = true}};
    account_.add_id(EventId{1}, {});
  }

  // Returns the kind and tid of each disagreement. The kernel's count of thread 10 is 1,000.
  std::vector<std::string> judged(std::uint64_t leader_bpf, std::uint64_t child_bpf,
                                  std::uint64_t child_kernel) {
    Trail trail(1);
    for (const Record& record :
         std::vector<Record>{{1, Pid{10}, Tid{10}, CommRecord{}},
                             {2, Pid{10}, Tid{11}, ForkRecord{Tid{10}}},
                             {3, Pid{10}, Tid{11}, ExitRecord{}},
                             {4, Pid{10}, Tid{11}, ReadRecord{{{EventId{1}, child_kernel}}}},
                             {9'000'000, Pid{10}, Tid{10}, ExitRecord{}}})
      trail.observe(record, account_.consume(record));
    kernel.events[0].read = 1000 + child_kernel;
    kernel.counters = {{EventId{1}, 0, Tid{10}, 1000 + child_kernel}};

    Snapshot sums{.totals = {{{leader_bpf + child_bpf, 1, 1}}}, .rows = Rows(1)};
    sums.rows.cells(sums.rows.append({.tid = Tid{10}}))[0].count = leader_bpf;
    sums.rows.cells(sums.rows.append({.tid = Tid{11}}))[0].count = child_bpf;
    const Report bpf = reconcile({.events = {{.name = "e", .column = 0}}}, sums);
    std::vector<std::string> kinds;
    for (const Finding& finding : judge({bpf, {}, trail, kernel}).findings)
      if (!finding.explained)
        kinds.push_back(fmt::format("{} {}", finding.kind, raw(*finding.tid)));
    return kinds;
  }

  Testimony kernel{.of_tasks = true, .end_ns = 100'000'000};

 private:
  Ledger ledger_{{}, 1};
  SampleAccount account_{{}, ledger_};
};

using Kinds = std::vector<std::string>;
constexpr std::uint64_t kSecond = 1'000'000'000;

TEST(Judging, OnePageFaultIsADisagreement) {
  EXPECT_EQ(MadeUpRun(Kind::kFault).judged(1000, 50, 50), Kinds{});
  EXPECT_EQ(MadeUpRun(Kind::kFault).judged(1000, 51, 50), Kinds{"count 11"});
  EXPECT_EQ(MadeUpRun(Kind::kFault).judged(999, 50, 50), Kinds{"count 10"});
}

TEST(Judging, TwoClocksMayDifferOnlyByTheirAllowance) {
  EXPECT_EQ(MadeUpRun(Kind::kClock).judged(1000, kSecond * 103 / 100, kSecond), Kinds{});
  EXPECT_EQ(MadeUpRun(Kind::kClock).judged(1000, kSecond * 105 / 100, kSecond), Kinds{"count 11"});
  MadeUpRun robbed(Kind::kClock);
  robbed.kernel.stolen_ns = kSecond / 50;
  EXPECT_EQ(robbed.judged(1000, kSecond * 105 / 100, kSecond), Kinds{});
}

TEST(Judging, ALateExitHookExcusesOnlyTheLastThreadOfAProcess) {
  const auto late = [](std::uint64_t leader, std::uint64_t child) {
    MadeUpRun run(Kind::kClock);
    run.kernel.exit_hook_is_late = true;
    return run.judged(leader, child, 50);
  };
  EXPECT_EQ(late(80'000'000, 50), Kinds{});
  EXPECT_EQ(late(200'000'000, 50), Kinds{"count 10"}) << "longer than the run went on";
  EXPECT_EQ(late(1000, 80'000'000), Kinds{"count 11"});
}

TEST(Claims, AnyNameAndNumberComeBackAsWritten) {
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

    const std::vector<Claim> claims = parse_claims(fmt::format(
        "TID{0}period {0}event{1}{2}{0} {3}{0}\"{4}\"{1}", separator, end, tid, period, quoted));
    RC_ASSERT(claims.size() == 1U);
    RC_ASSERT(std::tuple(claims[0].event, raw(claims[0].tid), claims[0].period) ==
              std::tuple(name, tid, period));
  });
}

}  // namespace
}  // namespace perftally::test
