// The exporter with scripted counters, for failures and overflows that a real run would rarely
// have.
#include "commands/serve/exporter.h"

#include <future>

#include "base/error.h"
#include "commands/serve/requests.h"
#include "commands/serve/served.h"
#include "commands/serve/warning_log.h"
#include "support/fake/server.h"

namespace perftally::test {
namespace {

using namespace std::chrono_literals;

struct Script {
  std::atomic<std::uint64_t> step = 10;
  std::atomic<bool> fails = false;
  std::atomic<bool> hangs = false;
  std::atomic<int> readings = 0;
};

// Each reading adds `step` to its one event.
class ScriptedCounters : public Counters {
 public:
  explicit ScriptedCounters(Script& script) : script_(script) { rows_.append({.id = RowId{1}}); }

  const RunInfo& info() const override { return info_; }
  MapUsage map_use() override { return {}; }
  CpuCoverage cpu_coverage() override { return {}; }
  void forget_idle_rows(std::span<const RowId> /*kept*/) override {}
  Snapshot snapshot() override {
    while (script_.hangs) usleep(1000);
    if (script_.fails) throw Error("the maps are gone", "look for them");
    ++script_.readings;
    Tally& tally = rows_.cells(0)[0];
    tally.count += script_.step;
    return {.totals = {.events = {tally}}, .rows = rows_};
  }

 private:
  Script& script_;
  RunInfo info_{{.keys = {.comm = true}}, {{.name = "ticks", .column = 0}}};
  Rows rows_{1};
};

class ExporterTest : public testing::Test {
 protected:
  void start(const Exporter::Options& options) {
    std::vector<RestartingStream> streams;
    streams.emplace_back([this] { return std::make_unique<ScriptedCounters>(script); });
    exporter.emplace(std::move(streams), options, Messages());
  }

  HttpResponse scrape() {
    const auto answer = std::make_shared<std::promise<HttpResponse>>();
    exporter->scrape([answer](HttpResponse response) { answer->set_value(std::move(response)); });
    return answer->get_future().get();
  }

  Script script;
  std::optional<Exporter> exporter;
};

TEST_F(ExporterTest, ReadsTheCountersWithNoScrapeToo) {
  start({.read_period = 1ms});
  await("readings", [&] { return script.readings >= 5; });
  EXPECT_GE(Scrape(*scrape().body).sum_of("perftally_ticks_total"), 60);
}

TEST_F(ExporterTest, AFailureShowsUntilTheCountersOpenAgainAndNoSeriesFalls) {
  start({.read_period = 5ms});
  scrape();
  script.fails = true;
  const HttpResponse failed = scrape();
  EXPECT_EQ(failed.status, 503U);
  EXPECT_TRUE(contains(*failed.body, "the maps are gone; look for them"));
  EXPECT_TRUE(exporter->failure());

  const int before = script.readings;
  script.fails = false;
  await("health", [&] { return !exporter->failure(); });
  const Scrape recovered(*scrape().body);
  EXPECT_GE(recovered.sum_of("perftally_ticks_total"), 10 * (before + 2));
  EXPECT_GE(recovered["perftally_counting_restarts_total"], 1);
}

TEST_F(ExporterTest, AReadingThatHangsIsAFailure) {
  script.hangs = true;
  start({.read_period = 1ms, .read_timeout = 20ms});
  await("the failure", [&] { return exporter->failure().has_value(); });
  EXPECT_EQ(scrape().status, 503U);
  script.hangs = false;
}

TEST_F(ExporterTest, CountsGoOnExactlyPast64Bits) {
  script.step = (1ULL << 60U) + 1;
  start({.read_period = 1h});
  for (int reading = 1; reading < 40; ++reading) ASSERT_EQ(scrape().status, 200U);
  EXPECT_TRUE(contains(*scrape().body, "\nperftally_overall_ticks_total 46116860184273879080\n"));
}

TEST(WarningLog, PrintsEachTextOnceADayUpToALimit) {
  Words printed;
  WarningLog log({.warn = [&](const std::string& text) { printed.push_back(text); }});
  for (std::uint64_t hour = 0; hour < 48; ++hour) log.warn("full", hour * WarningLog::kDayNs / 24);
  EXPECT_EQ(printed, (Words{"full", "full"}));
  for (int number = 0; number < 10'000; ++number)
    log.warn(std::to_string(number), WarningLog::kDayNs);
  EXPECT_EQ(printed.size(), 1 + WarningLog::kMaxPerDay + 1);
  EXPECT_TRUE(contains(printed.back(), "left out"));
}

TEST(CountingRequests, SampleOnlyTheEventsThatAreForWeights) {
  const FakeServer sysfs(kSkylakeServer);
  sysfs.write("bus/event_source/devices/cpu/events/mem-loads", "event=0xcd,umask=1,ldlat=3");
  Request asked{.events = {"cpu-clock,{cycles,instructions}:u", "mem-loads"},
                .sysfs = sysfs.path()};
  std::vector<Request> requests = counting_requests(asked);
  ASSERT_EQ(requests.size(), 2U);
  EXPECT_EQ(requests[0].events, (Words{"cpu-clock", "{cycles,instructions}:u"}));
  EXPECT_FALSE(requests[0].sampling);
  EXPECT_EQ(requests[1].events, Words{"mem-loads"});
  EXPECT_TRUE(requests[1].sampling);

  asked.weights = true;
  EXPECT_EQ(counting_requests(asked).at(0).events, Words{"cpu-clock"});
  requests = counting_requests({.sysfs = sysfs.path()});
  ASSERT_EQ(requests.size(), 1U);
  EXPECT_FALSE(requests[0].sampling);
}

}  // namespace
}  // namespace perftally::test
