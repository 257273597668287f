#include "commands/doctor/pmu_checks.h"

#include <fmt/core.h>

#include <map>

#include "base/strings.h"
#include "events/memory_events.h"
#include "events/parse/resolve.h"
#include "host/cpus.h"
#include "perf/group.h"
#include "session/plan_validation.h"

namespace perftally {
namespace {

constexpr const char* kRealSysfs = "/sys";

// Resolves and test-opens an event as a run on a command would. Throws if that run would fail, or
// if the event is not supported.
Event validated_event(const std::string& name, bool sampling) {
  std::string warning;
  const Target own{.kind = Target::Kind::kCommand, .tasks = {kCallingThread}};
  const Plan plan = validate_plan({.events = {name}, .target = own, .sampling = sampling},
                                  {.warn = [&](const std::string& text) { warning = text; }})
                        .plan;
  const std::vector<Event>& events = plan.events.empty() ? plan.uncore : plan.events;
  if (events.empty() || (sampling && !events.front().rate))
    throw Error(warning.substr(0, warning.find(';')));
  return events.front();
}

// A virtual PMU may accept a group and never schedule it, or schedule it and count nothing, so this
// checks for a count. On a hybrid CPU this thread may run on the other core type, so there it only
// checks that the kernel accepts the group.
bool runs_at_once(const Event& event, std::size_t copies) {
  const PmuPart& part = event.parts.front();
  try {
    auto group = OpenGroup::open(std::vector<EventPart>(copies, {0, &event, &part}), {},
                                 kCallingThread, kAnyCpu);
    if (part.cpus) return true;
    group->enable();
    return group->read() && group->last_reading().back().count > 0;
  } catch (const Error&) {
    return false;
  }
}

Fix no_hardware_fix(const Privileges& privileges, std::string_view advice_in_vm) {
  if (privileges.in_virtual_machine)
    return {.advice = fmt::format("this is a virtual machine, {}", advice_in_vm)};
  return {.advice =
              "it needs a processor that has this and a kernel with its driver, or a "
              "hypervisor that passes it on"};
}

Check check_core_pmu(const Privileges& privileges) {
  constexpr std::size_t kMaxCounters = 64;
  Check check{"hardware_pmu", Check::kMissing};
  try {
    const Event event = validated_event("cycles:u", false);
    std::size_t counters = 0;
    while (counters < kMaxCounters && runs_at_once(event, counters + 1)) ++counters;
    if (counters > 0)
      return {check.name, Check::kOk,
              fmt::format("cycles count, on up to {} at once", count_of(counters, "counter"))};
    check.finding = "cycles can be opened, but count nothing";
  } catch (const Error& error) {
    check.finding = error.what();
  }
  check.fix =
      no_hardware_fix(privileges,
                      "whose host must pass the PMU on, as QEMU's `-cpu host` does. Clocks, "
                      "software events and tracepoints need no PMU");
  return check;
}

Check check_precision(const Privileges& privileges) {
  Check check{"precise_sampling", Check::kMissing, "the PMU takes no :p modifier"};
  try {
    if (const unsigned level = validated_event("cycles:P", true).modifiers.precise; level > 0)
      return {check.name, Check::kOk, "cycles sample up to :" + std::string(level, 'p')};
  } catch (const Error& error) {
    check.finding = error.what();
  }
  check.fix = no_hardware_fix(privileges, "whose host must pass PEBS or IBS on");
  return check;
}

Check check_load_sampling(bool whole_cpus, const Privileges& privileges) {
  Check check{"memory_sampling", Check::kMissing, "no PMU here samples loads"};
  try {
    const std::vector<Pmu> pmus = Pmu::all(kRealSysfs);
    if (loads_by_ibs(pmus) && !whole_cpus) return {check.name, Check::kUnknown, "needs whole_cpus"};
    if (can_sample_loads(pmus)) {
      validated_event(std::string(kMemLoads), true);
      return {check.name, Check::kOk, "mem-loads can be sampled"};
    }
  } catch (const Error& error) {
    check.finding = error.what();
  }
  check.fix = no_hardware_fix(privileges, "whose host must pass PEBS or IBS on");
  return check;
}

// Returns the events to try on each family of uncore PMUs: its sysfs aliases, and then config=0.
std::map<std::string, std::vector<std::string>> uncore_candidates() {
  std::map<std::string, std::vector<std::string>> families;
  for (const Pmu& pmu : Pmu::all(kRealSysfs)) {
    if (pmu.is_core() || !pmu.cpumask()) continue;
    const std::string family(pmu_family(pmu.name()));
    if (families.contains(family)) continue;
    std::vector<std::string> terms = pmu.alias_names();
    terms.emplace_back("config=0");
    for (const std::string& term : terms)
      families[family].push_back(fmt::format("{}/{}/", family, term));
  }
  return families;
}

bool can_count(const std::string& event) {
  try {
    validated_event(event, false);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Check check_uncore(bool whole_cpus, const Privileges& privileges, std::string& example) {
  Check check{"uncore", Check::kMissing, "the kernel has no uncore PMU here",
              no_hardware_fix(privileges, "and hosts keep their uncore PMUs to themselves")};
  const auto families = uncore_candidates();
  if (families.empty()) return check;
  if (!whole_cpus) return {check.name, Check::kUnknown, "needs whole_cpus"};

  std::vector<std::string> closed;
  for (const auto& [family, events] : families) {
    const auto open = std::ranges::find_if(events, can_count);
    if (open == events.end())
      closed.push_back(family);
    else if (example.empty())
      example = *open;
  }
  if (closed.empty())
    return {
        check.name, Check::kOk,
        fmt::format("events open on {}", count_of(families.size(), "kind of PMU", "kinds of PMU"))};
  return {check.name,
          example.empty() ? Check::kMissing : Check::kLimited,
          "no event that was tried opens on " + join(closed, ", "),
          {.advice = "`perftally stat -a -e PMU/TERMS/` gives the kernel's reason for an event"}};
}

Check check_watchdog(bool has_pmu, const FixFinder& fixes) {
  const std::string name = "nmi_watchdog";
  if (read_kernel_sysctl(name).value_or(0) == 0) return {name, Check::kOk, "it is off"};
  if (!has_pmu)
    return {name, Check::kOk, "it is on, but there is no hardware counter for it to hold"};
  Check check{name, Check::kLimited, "it is on, and may hold a counter on each CPU",
              fixes.by_sysctl("kernel.nmi_watchdog=0")};
  if (check.fix.advice.empty()) check.fix.advice = "hard lockups then go unreported";
  return check;
}

}  // namespace

PmuChecks check_pmus(std::optional<PerfAccess> allowed, const Privileges& privileges,
                     const FixFinder& fixes) {
  PmuChecks result;
  if (!allowed) {
    for (const char* name :
         {"hardware_pmu", "precise_sampling", "memory_sampling", "uncore", "nmi_watchdog"})
      result.checks.push_back({name, Check::kUnknown, "needs perf_events"});
    return result;
  }
  const bool whole_cpus = allowed == PerfAccess::kWholeCpus;
  const Check core = check_core_pmu(privileges);
  const bool has_pmu = core.status == Check::kOk;
  result.checks = {core,
                   has_pmu ? check_precision(privileges)
                           : Check{"precise_sampling", Check::kUnknown, "needs hardware_pmu"},
                   check_load_sampling(whole_cpus, privileges),
                   check_uncore(whole_cpus, privileges, result.uncore_event),
                   check_watchdog(has_pmu, fixes)};
  return result;
}

}  // namespace perftally
