// `serve` with what only the lab can provide: weights, dies, CPU hotplug and sysctls.
#include <fmt/core.h>

#include <numeric>

#include "commands/serve/served.h"
#include "lab/guest.h"
#include "support/run_doctor.h"

namespace perftally::test {
namespace {

class LabServe : public GuestTest {};

TEST_F(LabServe, AtParanoidThreeTheErrorAndDoctorGiveFixesThatWork) {
  set_sysctl("perf_event_paranoid", 3);
  const Words service = as_nobody("+bpf,+perfmon") + Words{kPerftally};
  const Outcome refused = run(service + Words{"serve", "--listen", "0"});
  EXPECT_EQ(refused.status, 125);
  EXPECT_TRUE(contains(refused.err, "CAP_SYS_ADMIN"));
  EXPECT_TRUE(contains(refused.err, "kernel.perf_event_paranoid=2"));
  const Words stronger = as_nobody("+bpf,+perfmon,+sys_admin") + Words{kPerftally};
  EXPECT_GT(Served({}, stronger).scrape().sum_of("perftally_cpu_clock_seconds_total"), 0);

  const DiagnosisJson diagnosis = run_doctor_json(service);
  EXPECT_EQ(diagnosis.status("serve"), "missing");
  EXPECT_TRUE(contains(diagnosis.checks.at("serve").advice, "cap_sys_admin"));
  EXPECT_EQ(run({"sh", "-c", diagnosis.command("serve", "paranoid=2")}).err, "");
  const Served served({}, service);
  EXPECT_GT(served.scrape().sum_of("perftally_cpu_clock_seconds_total"), 0);
  EXPECT_EQ(served.get("/debug/pprof/profile?seconds=1").status, 200);
}

TEST_F(LabServe, HistogramsHoldTheLoadsThatThePmuSampled) {
  load_module();
  const Served served({"--by", "comm", "-e", "page-faults,mem-loads", "-c", "160"});
  for (int round = 0; round < 2; ++round) {
    run(workload({"spinners", "15"}));
    served.scrape();
  }
  const Scrape scrape = served.scrape();
  EXPECT_EQ(scrape.imbalance("page_faults_total"), 0);

  std::array<std::vector<std::int64_t>, 3> emitted;
  std::istringstream log(read_file("/proc/lab_pmu"));
  std::array<std::int64_t, 3> load{};
  for (std::string tid, comm, level; log >> tid >> comm >> load[0] >> load[1] >> load[2];) {
    std::getline(log, level);
    for (std::size_t field = 0; field < 3 && comm == "spinner"; ++field)
      emitted.at(field).push_back(load.at(field));
  }
  ASSERT_GT(emitted[0].size(), 50U);
  for (const auto& [name, weights] :
       {std::pair{"weight", emitted[0]}, {"ins_lat", emitted[1]}, {"var3", emitted[2]}}) {
    const auto value = [&, field = name](const char* part, const std::string& more = {}) {
      return scrape[fmt::format(R"(perftally_mem_loads_{}_{}{{comm="spinner"{}}})", field, part,
                                more)];
    };
    EXPECT_EQ(value("count"), weights.size()) << name;
    EXPECT_EQ(value("sum"), std::accumulate(weights.begin(), weights.end(), std::int64_t{0}));
    for (std::int64_t bound = 7; bound < 65536; bound = 2 * bound + 1)
      EXPECT_EQ(value("bucket", fmt::format(R"(,le="{}")", bound)),
                std::count_if(weights.begin(), weights.end(), [&](auto w) { return w <= bound; }));
  }
}

TEST_F(LabServe, EachDieHasItsOwnRateOfAnUncoreEvent) {
  load_module();
  const Served served({"--by", "die", "-e", "llc_misses.mem_read"});
  usleep(300'000);
  const Scrape scrape = served.scrape();
  const auto series = scrape.series_of("perftally_llc_misses_mem_read_bytes_total");
  ASSERT_EQ(series.size(), std::size_t{kDies});
  for (int die = 0; die < kDies; ++die) {
    const long double own = series.at(fmt::format(R"(socket="{}",die="{}")", die / 2, die % 2));
    const double share = die_rate(1, die) / die_rate(1, 0);
    EXPECT_NEAR(static_cast<double>(own / series.begin()->second), share, 0.05 * share);
  }
  EXPECT_EQ(scrape.imbalance("llc_misses_mem_read_bytes_total"), 0);
}

TEST_F(LabServe, ACpuThatLeavesAndReturnsIsAGapAndIsCountedAgain) {
  const Served served({"--by", "comm,cpu", "-e", "page-faults"});
  set_online(3, false);
  const std::string covered = R"(perftally_counting_cpu_covered{cpu="3"})";
  EXPECT_EQ(served.scrape()[covered], 0);
  set_online(3, true);
  EXPECT_GT(served.scrape()[R"(perftally_losses_total{kind="gaps"})"], 0);
  run({"taskset", "-c", "3", kWorkload, "names", "back", "500"});
  const Scrape scrape = served.scrape();
  EXPECT_GE(scrape[R"(perftally_page_faults_total{comm="back",cpu="3"})"], 500);
  EXPECT_EQ(scrape[covered], 1);
  EXPECT_EQ(scrape.imbalance("page_faults_total"), 0);
}

}  // namespace
}  // namespace perftally::test
