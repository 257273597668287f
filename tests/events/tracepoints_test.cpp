// Tracepoints' names and wildcards, on a made-up tracefs.
#include <fmt/core.h>

#include "events/requested_events.h"
#include "support/fake/sysfs.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

class Tracepoints : public testing::Test {
 protected:
  Tracepoints() {
    sysfs_.write("devices/system/cpu/online", "0-1");
    int id = 1;
    for (const char* name : {"block/rq_issue", "block/rq_merge", "block/unplug", "net/rq_drop"})
      sysfs_.write(fmt::format("kernel/tracing/events/{}/id", name), std::to_string(id++));
    sysfs_.write("kernel/tracing/events/block/enable", "0");
    sysfs_.write("kernel/tracing/events/block/without_id/format", "");
  }

  // "name=id", and the filter if any, with | between groups.
  std::string resolved(Request request) const {
    request.sysfs = sysfs_.path();
    std::string text;
    for (const EventGroup& group : requested_events(request)) {
      if (!text.empty()) text += "| ";
      for (const Event& event : group.events)
        text += fmt::format("{}={}{}{} ", event.name, event.parts.at(0).config[0],
                            event.modifiers.kernel ? "k" : "", event.filter);
    }
    return text;
  }

  std::string resolved(const char* events) const { return resolved(Request{.events = {events}}); }

 private:
  FakeSysfs sysfs_;
};

TEST_F(Tracepoints, AWildcardGivesAnEventForEachMatch) {
  EXPECT_EQ(resolved("block:*"), "block:rq_issue=1 | block:rq_merge=2 | block:unplug=3 ");
  EXPECT_EQ(resolved("*:rq_*"), "block:rq_issue=1 | block:rq_merge=2 | net:rq_drop=4 ");
  EXPECT_EQ(resolved("BLOCK:rq_????e"), "block:rq_issue=1 | block:rq_merge=2 ");
  EXPECT_EQ(resolved("*:rq_[dm]*"), "block:rq_merge=2 | net:rq_drop=4 ");
  EXPECT_EQ(resolved("Block:Unplug"), "Block:Unplug=3 ");
}

TEST_F(Tracepoints, MatchesKeepTheirBracesModifiersAndFilter) {
  EXPECT_EQ(resolved("{block:rq*,net:*}"), "block:rq_issue=1 block:rq_merge=2 net:rq_drop=4 ");
  EXPECT_EQ(resolved("block:rq*:k"), "block:rq_issue:k=1k | block:rq_merge:k=2k ");
  EXPECT_EQ(resolved({.events = {"net:*,block:rq*"}, .filters = {{0, "(n > 1)"}}}),
            "net:rq_drop=4(n > 1) | block:rq_issue=1(n > 1) | block:rq_merge=2(n > 1) ");
}

TEST_F(Tracepoints, NoMatchIsAnError) {
  EXPECT_TRUE(contains(error_of([&] { resolved("block:x*"); }), "no tracepoint matches"));
  EXPECT_TRUE(contains(error_of([&] { resolved("block:unplag"); }), "did you mean block:unplug"));
}

}  // namespace
}  // namespace perftally::test
