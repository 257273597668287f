// Vendors' event names, on made-up machines. The codes are from the vendors' manuals, or perf's.
#include <fmt/core.h>

#include <filesystem>

#include "base/strings.h"
#include "events/catalog/event_sources.h"
#include "events/parse/resolve.h"
#include "events/planned_opens.h"
#include "events/requested_events.h"
#include "support/fake/server.h"
#include "support/product.h"
#include "support/property.h"
#include "support/tools/reference_perf.h"

namespace perftally::test {
namespace {

// "pmu type:config:config1 cpus" for each thing that `stat -a` would open.
Words planned_on(const FakeSysfs& sysfs, const std::string& events, bool merge = true) {
  Request request{.events = {events}, .target = {.kind = Target::Kind::kCpus}};
  request.sysfs = sysfs.path();
  request.merge = merge;
  Words lines;
  for (const PlannedOpen& open : list_planned_opens(make_plan(request, requested_events(request))))
    lines.push_back(fmt::format("{} {}:{:x}:{:x} {}", open.pmu, open.type, open.config[0],
                                open.config[1], format_cpu_list(open.cpus)));
  return lines;
}

Event event_on(const FakeSysfs& sysfs, const std::string& name) {
  return resolve_events(name, sysfs.path()).at(0).events.at(0);
}

std::uint64_t config_on(const FakeSysfs& sysfs, const std::string& name) {
  return event_on(sysfs, name).parts.at(0).config[0];
}

std::string error_on(const FakeSysfs& sysfs, const std::string& name) {
  return error_of([&] { event_on(sysfs, name); });
}

TEST(MemoryTraffic, IsTheCasCountOfEachControllerInBytes) {
  const FakeServer server(kBroadwellServer);
  server.add_memory_controllers(2);
  server.add_box("uncore_imc_free_running_0", 40, {"events/cas_count_read=event=0xff"});
  EXPECT_EQ(planned_on(server, "llc_misses.mem_read"),
            (Words{"uncore_imc_0 20:304:0 0,4", "uncore_imc_1 21:304:0 0,4"}));
  EXPECT_EQ(planned_on(server, "uncore_imc_1/LLC_MISSES.MEM_WRITE/"),
            Words{"uncore_imc_1 21:c04:0 0,4"});
  const Event bytes = event_on(server, "llc_misses.mem_write");
  EXPECT_EQ(std::tuple(bytes.unit, bytes.scale), std::tuple("Bytes", 64));
  const Event lines = event_on(server, "unc_m_cas_count.rd");
  EXPECT_EQ(std::tuple(lines.unit, lines.scale), std::tuple("", 1));
}

TEST(MemoryTraffic, AddsUpSubchannelsOnAProcessorThatLibpfmLacks) {
  const FakeServer server({0, 6, 0xad});
  server.add_box("uncore_imc_0", 20,
                 {"events/cas_count_read_sch0=event=5,umask=0xcf",
                  "events/cas_count_read_sch1=event=6,umask=0xcf"});
  const Words both{"uncore_imc_0 20:cf05:0 0,4", "uncore_imc_0 20:cf06:0 0,4"};
  EXPECT_EQ(planned_on(server, "llc_misses.mem_read"), both);
  EXPECT_EQ(planned_on(server, "llc_misses.mem_read", false), both);
  EXPECT_EQ(resolve_events("llc_misses.mem_read", server.path()).at(0).events.size(), 1U);
}

TEST(MemoryTraffic, WithoutControllersSaysWhatItNeeds) {
  EXPECT_TRUE(contains(error_on(FakeServer(kBroadwellServer), "llc_misses.mem_read"),
                       "needs the memory controllers of an Intel server"));
}

TEST(VendorNames, TakePerfsSpellingAndLibpfms) {
  const FakeServer server(kSkylakeServer);
  for (const char* name :
       {"mem_load_retired.l3_miss", "MEM_LOAD_RETIRED.L3_MISS", "MEM_LOAD_RETIRED:L3_MISS",
        "skx::MEM_LOAD_RETIRED:L3_MISS", "cpu/mem_load_retired.l3_miss/"})
    EXPECT_EQ(planned_on(server, name), Words{"cpu 4:20d1:0 0-7"}) << name;
  EXPECT_EQ(config_on(server, "UOPS_ISSUED:ANY:c=2:i=1"), 0x280010eU);
  EXPECT_EQ(config_on(server, "cpu/uops_issued.any,cmask=2,inv/"), 0x280010eU);
  EXPECT_EQ(planned_on(server, "mem_trans_retired.load_latency_gt_32"), Words{"cpu 4:1cd:20 0-7"});
}

TEST(VendorNames, TakeModifiers) {
  const FakeServer server(kSkylakeServer);
  for (const char* name :
       {"inst_retired.any:u", "INST_RETIRED:ANY_P:u", "INST_RETIRED:ANY_P:u=1"}) {
    const Modifiers modifiers = event_on(server, name).modifiers;
    EXPECT_TRUE(modifiers.user && !modifiers.kernel) << name;
  }
  EXPECT_EQ(event_on(server, "inst_retired.any").modifiers, Modifiers());
  EXPECT_EQ(event_on(server, "mem_load_retired.l3_miss:pp").modifiers.precise, 2U);
}

TEST(VendorNames, OfTheUncoreOpenOnEachInstanceOfTheirPmu) {
  const FakeServer server(kBroadwellServer);
  server.add_memory_controllers(2);
  for (const int box : {0, 1})
    server.add_box(fmt::format("uncore_cbox_{}", box), 30 + box,
                   {"format/filter_state=config1:17-23"});
  EXPECT_EQ(planned_on(server, "unc_m_act_count.rd"),
            (Words{"uncore_imc_0 20:101:0 0,4", "uncore_imc_1 21:101:0 0,4"}));
  EXPECT_EQ(planned_on(server, "UNC_M_ACT_COUNT:RD"), planned_on(server, "unc_m_act_count.rd"));
  EXPECT_EQ(planned_on(server, "bdx_unc_cbo1::UNC_C_LLC_VICTIMS:M_STATE"),
            Words{"uncore_cbox_1 31:137:0 0,4"});
  EXPECT_TRUE(contains(error_on(server, "unc_h_requests.reads"), "needs the PMU uncore_ha"));
  // Without states to look for, it would count nothing.
  EXPECT_EQ(planned_on(server, "unc_c_llc_lookup.any").at(0), "uncore_cbox_0 30:1134:fe0000 0,4");
  // This tree has no filter_opc.
  EXPECT_TRUE(contains(error_on(server, "UNC_C_TOR_INSERTS:OPCODE:OPC_DRD"), "has no fields"));
}

// The kernel's sysfs alias for the same event is the reference.
TEST(VendorNames, KeepTheNinthBitOfAnEvent) {
  const FakeServer server(kBroadwellServer);
  server.add_box("uncore_qpi_0", 30,
                 {"format/event=config:0-7,21", "events/drs_data=event=0x102,umask=0x08"});
  EXPECT_EQ(planned_on(server, "unc_q_rxl_flits_g1.drs_data"), planned_on(server, "drs_data"));
}

// The host cannot be both an Intel and an AMD machine, so one of the trees must differ from it.
TEST(VendorNames, AreThoseOfTheTreeAndNotOfThisHost) {
  const FakeServer broadwell(kBroadwellServer);
  const FakeServer zen(kZen3);
  EXPECT_EQ(config_on(broadwell, "mem_load_uops_retired.l3_miss"), 0x20d1U);
  EXPECT_EQ(config_on(zen, "retired_branch_instructions"), 0xc2U);
  EXPECT_TRUE(contains(error_on(zen, "inst_retired.any_p"), "unknown event"));
  EXPECT_TRUE(contains(error_on(broadwell, "retired_branch_instructions"), "unknown event"));
  EXPECT_TRUE(contains(error_on(broadwell, "skx::INST_RETIRED"), "none of libpfm4's tables"));

  std::filesystem::remove(broadwell.path() + "/devices/system/cpu/modalias");
  for (const char* name : {"inst_retired.any_p", "retired_instructions"})
    EXPECT_TRUE(contains(error_on(broadwell, name), "shows no processor"));
  broadwell.add_pmu("cpu", {"caps/pmu_name=skylake"});
  EXPECT_EQ(config_on(broadwell, "mem_load_retired.l3_miss"), 0x20d1U);
}

TEST(VendorNames, AreRefusedWhereCoresDiffer) {
  const FakeServer server(kSkylakeServer);
  server.add_pmu("cpu_atom", {"type=10", "cpus=4-7"});
  EXPECT_TRUE(contains(error_on(server, "inst_retired.any_p"), "several core types"));
}

TEST(VendorNames, ATypoGetsTheNearestName) {
  const FakeServer server(kSkylakeServer);
  for (const char* name : {"mem_load_retired.l3_mis", "mem_load_retird.l3_miss"})
    EXPECT_TRUE(contains(error_on(server, name), "did you mean mem_load_retired.l3_miss"));
  EXPECT_TRUE(contains(error_on(server, "mem_load_retired"), "missing unit mask"));
}

// The text between the quotes of each `"key": "text"`.
Words values_of(const std::string& key, const std::string& json) {
  const std::string start = fmt::format(R"("{}": ")", key);
  Words values;
  for (std::size_t at = 0; (at = json.find(start, at)) != std::string::npos;) {
    at += start.size();
    values.push_back(json.substr(at, json.find('"', at) - at));
  }
  return values;
}

struct KnownProcessor {
  std::string name;
  ProcessorId id;
  // Fewer names in common would mean that a table went missing.
  std::size_t min_names = 0;
};

std::ostream& operator<<(std::ostream& stream, const KnownProcessor& processor) {
  return stream << processor.name;
}

class PerfsTables : public testing::TestWithParam<KnownProcessor> {
 protected:
  void SetUp() override {
    require_perf_612();
    int type = 20;
    for (const char* kind : {"imc", "ha", "sbox", "r3qpi", "m3upi"})
      server_.add_box(fmt::format("uncore_{}_0", kind), type++);
    server_.add_box("uncore_qpi_0", type++, {"format/event=config:0-7,21"});
    server_.add_box("uncore_upi_0", type++, {"format/umask=config:8-15,32-43,45-55"});
    server_.add_box("uncore_pcu", type++,
                    {"format/event=config:0-7,21", "format/occ_sel=config:14-15"});
    server_.add_box("uncore_iio_0", type++,
                    {"format/ch_mask=config:36-43", "format/fc_mask=config:44-46"});
    server_.add_box("uncore_cbox_0", type++, {"format/filter_state=config1:17-23"});
    server_.add_box("uncore_cha_0", type++, {"format/filters=config1:0-63"});
    for (const char* kind : {"r2pcie", "irp", "ubox", "m2m"})
      server_.add_box(fmt::format("uncore_{}", kind), type++);
  }

  // In perf's syntax, by name.
  std::map<std::string, std::string> perfs_codes() const {
    const auto [vendor, family, model] = GetParam().id;
    const std::string id = fmt::format(
        "PERF_CPUID={}-{}-{:X}-4", vendor == 0 ? "GenuineIntel" : "AuthenticAMD", family, model);
    const std::string json =
        run(server_.launcher() + Words{id, perf_612(), "list", "-j", "pmu"}).out;
    std::map<std::string, std::string> codes;
    for (std::size_t at = 0; (at = json.find("\n{", at)) != std::string::npos; ++at) {
      const std::string entry = json.substr(at, json.find("\n}", at) - at);
      for (const std::string& code : values_of("Encoding", entry))
        codes[values_of("EventName", entry).at(0)] = code;
    }
    return codes;
  }

  const FakeServer& server() const { return server_; }

 private:
  FakeServer server_{GetParam().id};
};

TEST_P(PerfsTables, ANameThatBothKnowHasTheSameCode) {
  EventSources sources(server().path());
  const auto code_of = [&](const std::string& text) -> std::string {
    try {
      PmuPart part = resolve_events(text, sources).at(0).events.at(0).parts.at(0);
      // perf's tables lack the ninth bit of these events, and the slices' filters.
      if (part.pmu == "uncore_qpi_0" || part.pmu == "uncore_pcu") part.config[0] &= ~(1ULL << 21U);
      if (part.pmu == "uncore_cbox_0" || part.pmu == "uncore_cha_0") part.config[1] = 0;
      return fmt::format("{} {:x} {:x}", part.pmu, part.config[0], part.config[1]);
    } catch (const Error&) {
      return "";
    }
  };
  std::size_t compared = 0;
  for (const auto& [name, terms] : perfs_codes()) {
    // An unknown name would spend its time on suggestions.
    std::optional<VendorEvent> known;
    error_of([&, &name = name] { known = sources.vendor().find(name); });
    const std::string perfs = known ? code_of(terms) : "";
    if (perfs.empty()) continue;
    EXPECT_EQ(code_of(name), perfs) << name;
    ++compared;
  }
  EXPECT_GE(compared, GetParam().min_names);
}

const std::vector<KnownProcessor> kKnownProcessors{
    {"sandy_bridge", {0, 6, 0x2a}, 200},    {"sandy_bridge_ep", {0, 6, 0x2d}, 550},
    {"ivy_bridge", {0, 6, 0x3a}, 200},      {"ivy_bridge_ep", {0, 6, 0x3e}, 1000},
    {"haswell", {0, 6, 0x3c}, 300},         {"haswell_ep", {0, 6, 0x3f}, 1200},
    {"broadwell", {0, 6, 0x3d}, 300},       {"broadwell_ep", kBroadwellServer, 1350},
    {"skylake", {0, 6, 0x5e}, 200},         {"skylake_sp", kSkylakeServer, 2500},
    {"tiger_lake", {0, 6, 0x8c}, 200},      {"ice_lake_sp", {0, 6, 0x6a}, 200},
    {"sapphire_rapids", {0, 6, 0x8f}, 250}, {"zen1", {2, 23, 1}, 10}};

INSTANTIATE_TEST_SUITE_P(Processors, PerfsTables, testing::ValuesIn(kKnownProcessors),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace perftally::test
