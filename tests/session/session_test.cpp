// Tests what a live session does while it symbolizes, and when that fails.
#include "session/session.h"

#include <unistd.h>

#include <future>

#include "support/product.h"
#include "workloads/work.h"

namespace perftally::test {
namespace {

// No memory is allowed for symbols, so symbolization warns, and that calls `while_symbolizing`.
class Symbolizing : public KernelTest {
 protected:
  void start_and_fault() {
    const Request request{
        .events = {"page-faults"},
        .target = {.kind = Target::Kind::kProcesses, .tasks = {Tid{getpid()}}},
        .keys = {.thread = true},
        .sampling = true,
        .stacks = {.kind = StackPlan::Kind::kAddress, .symbolize_options = {.max_bytes = 16}},
        .rate = SampleRate{SampleRate::Kind::kPeriod, 1}};
    session.emplace(request, Messages{.warn = [this](const std::string& text) {
                      if (text.find("some frames") != text.npos && while_symbolizing)
                        std::exchange(while_symbolizing, nullptr)();
                    }});
    session->start();
    fault_in(100);
  }

  std::function<void()> while_symbolizing;
  std::optional<Session> session;
};

TEST_F(Symbolizing, DoesNotHoldTheLockThatTheCollectorNeeds) {
  start_and_fault();
  std::future<bool> took_lock;
  std::optional<std::future_status> status;
  while_symbolizing = [&] {
    took_lock = std::async(std::launch::async, [&] { return session->has_failed(); });
    status = took_lock.wait_for(std::chrono::seconds(30));
  };
  EXPECT_FALSE(session->snapshot().profile->cells.empty());
  EXPECT_EQ(status, std::future_status::ready);
}

TEST_F(Symbolizing, ThatFailsEndsTheSessionAndLeavesItsCountsToSalvage) {
  start_and_fault();
  while_symbolizing = [] { throw std::bad_alloc(); };
  EXPECT_THROW(session->snapshot(), std::bad_alloc);
  EXPECT_TRUE(session->has_failed());
  EXPECT_THROW(session->finish(), std::bad_alloc);

  const Report report = reconcile(session->info(), session->salvage());
  EXPECT_GE(report.events.at(0).total.count, 100U);
  EXPECT_TRUE(report.events.at(0).incomplete);
}

}  // namespace
}  // namespace perftally::test
