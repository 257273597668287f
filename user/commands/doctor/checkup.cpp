#include "commands/doctor/checkup.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "commands/doctor/attempts.h"
#include "commands/doctor/pmu_checks.h"
#include "commands/doctor/rehearsal.h"
#include "engine/probes.h"
#include "engine/sample_rings.h"
#include "host/tasks.h"
#include "loader/kernel_types.h"
#include "symbols/files/regular_file.h"

namespace perftally {
namespace {

constexpr auto kWorks = Check::Status::kOk;
constexpr auto kInPart = Check::Status::kLimited;
constexpr auto kLacks = Check::Status::kMissing;
constexpr auto kUntried = Check::Status::kUnknown;

rlim_t hard_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_max;
}

// Turns the results of the probes into checks, and finds a fix for each one that failed.
class Checkup {
 public:
  explicit Checkup(Attempts tried) : tried_(std::move(tried)) {}

  Diagnosis diagnosis() const {
    const Remedies remedies(tried_.rights, lacking());
    const PmuChecks pmus = check_pmus(tried_.allowed, tried_.rights, remedies);
    utsname system{};
    uname(&system);
    Diagnosis result{.kernel_release = system.release,
                     .uid = tried_.rights.uid,
                     .rehearsals = rehearse_usual_requests(tried_.rights, pmus.uncore_event)};
    for (const Capability one : tried_.rights.effective)
      if (tried_.rights.has(one)) result.capabilities.push_back(capability_name(one));

    // In this order, a later fix never sets perf_event_paranoid higher than an earlier one did.
    result.checks = {
        perf_check("perf_events", PerfAccess::kUserMode, "your own tasks can be counted", remedies),
        perf_check("kernel_mode", PerfAccess::kKernelMode, "their kernel mode can be counted too",
                   remedies),
        symbols_check(remedies),
        perf_check("whole_cpus", PerfAccess::kWholeCpus, "whole CPUs can be counted", remedies),
        tracepoints_check(remedies),
        types_check(),
        bpf_check(remedies),
        inheritance_check(),
        serve_check(remedies)};
    result.checks.insert(result.checks.end(), pmus.checks.begin(), pmus.checks.end());
    for (const Check& check : {rate_check(remedies), descriptors_check(result.rehearsals, remedies),
                               rings_check(remedies), processes_check(), sandbox_check(remedies)})
      result.checks.push_back(check);
    return result;
  }

 private:
  bool rings_are_whole() const {
    return tried_.ring_size == SampleRings::wanted_size(tried_.cpus.size());
  }

  Capabilities lacking() const {
    Capabilities capabilities;
    if (tried_.bpf_failure) capabilities.insert(Capability::kBpf);
    if (!tried_.sees_symbols) capabilities.insert(Capability::kSyslog);
    if (tried_.allowed && !rings_are_whole()) capabilities.insert(Capability::kIpcLock);
    return capabilities;
  }

  Check perf_check(const std::string& name, PerfAccess access, const std::string& success,
                   const Remedies& remedies) const {
    const std::optional<Error>& failure = tried_.perf_failures.at(access);
    std::string finding = failure ? failure->what() : success;
    if (tried_.rights.paranoid && tried_.rights.perf_call == Reach::kReaches &&
        (failure || access == PerfAccess::kUserMode))
      finding += fmt::format(" (perf_event_paranoid is {})", *tried_.rights.paranoid);
    if (!failure) return {name, kWorks, finding};
    return {name, kLacks, finding, remedies.for_perf(access)};
  }

  Check symbols_check(const Remedies& remedies) const {
    const std::string name = "kernel_symbols";
    if (tried_.sees_symbols) return {name, kWorks, "/proc/kallsyms gives kernel symbols"};
    if (!open_regular("/proc/kallsyms"))
      return {
          name,
          kLacks,
          "cannot read /proc/kallsyms",
          {.advice = "it needs a kernel with CONFIG_KALLSYMS, and a /proc that does not hide it"}};
    return {name, kLacks,
            fmt::format("/proc/kallsyms shows no addresses (kptr_restrict is {})",
                        tried_.rights.kptr_restrict.value_or(0)),
            remedies.for_kernel_symbols()};
  }

  Check tracepoints_check(const Remedies& remedies) const {
    const std::string name = "tracefs";
    const std::optional<Error>& failure = tried_.tracefs_failure;
    if (!failure) return {name, kWorks, "tracepoints can be looked up by name"};
    struct statfs mount {};
    if (statfs("/sys/kernel/tracing", &mount) != 0)
      return {name,
              kLacks,
              failure->what(),
              {.advice = "boot a kernel that was built with CONFIG_EVENT_TRACING"}};
    return {name, kLacks, failure->what(), remedies.for_tracefs(mount.f_type == TRACEFS_MAGIC)};
  }

  Check types_check() const {
    const std::string name = "kernel_btf";
    if (!tried_.types_failure)
      return {name, kWorks, fmt::format("{} can be read", kKernelTypesPath)};
    return {name,
            kLacks,
            tried_.types_failure->what(),
            {.advice = "boot a kernel that was built with CONFIG_DEBUG_INFO_BTF"}};
  }

  Check bpf_check(const Remedies& remedies) const {
    const std::string name = "bpf";
    if (!tried_.bpf_failure) return {name, kWorks, "the BPF programs load and attach"};
    if (tried_.types_failure) return {name, kUntried, "needs kernel_btf"};
    if (tried_.rights.bpf_call != Reach::kReaches || tried_.rights.locked_down ||
        tried_.bpf_failure->hint() == kBpfRightsHint)
      return {name, kLacks, tried_.bpf_failure->what(), remedies.for_bpf()};
    if (free_descriptors() < TallyProgram::kDescriptors)
      return {name, kUntried, "needs descriptors"};
    return {name,
            kLacks,
            tried_.bpf_failure->what(),
            {.advice = "it needs Linux 6.1 or later with CONFIG_BPF_EVENTS; `perftally record -v "
                       "true` shows the kernel's reason"}};
  }

  Check inheritance_check() const {
    const std::string name = "inherited_groups";
    const char* instead = "; `auto` takes the percpu engine instead, which is as exact";
    if (!tried_.allowed) return {name, kUntried, "needs perf_events"};
    if (!can_inherit_sample_read())
      return {name,
              kLacks,
              "the samples of an inherited group cannot read its members",
              {.advice = fmt::format("it needs Linux 6.12{}", instead)}};
    if (tried_.exit_hook_sees_events == false)
      return {name,
              kInPart,
              "a thread's events are gone before BPF can read them at its exit",
              {.advice = fmt::format("it needs a newer kernel{}", instead)}};
    return {name, kWorks, "the samples of an inherited group read its members"};
  }

  Check serve_check(const Remedies& remedies) const {
    const Rehearsal rehearsal = rehearse_serve(tried_.rights);
    if (!rehearsal.engine.empty()) return {"serve", kWorks, "it can count by cgroup"};
    if (rehearsal.lacks_descriptors) return {"serve", kUntried, "needs descriptors"};
    // The fix for BPF also grants CAP_PERFMON, which is enough up to perf_event_paranoid=2.
    const bool lacks_cpus = tried_.allowed != PerfAccess::kWholeCpus;
    if (lacks_cpus && (!tried_.bpf_failure || !tried_.allowed))
      return {"serve", kLacks, rehearsal.error, remedies.for_perf(PerfAccess::kWholeCpus)};
    const Check bpf = bpf_check(remedies);
    if (bpf.status == kLacks) return {"serve", kLacks, rehearsal.error, bpf.remedy};
    return {"serve", kUntried, tried_.bpf_failure ? bpf.finding : rehearsal.error};
  }

  // The kernel lowers this sysctl by itself when handling samples takes too long.
  static Check rate_check(const Remedies& remedies) {
    const std::string name = "sample_rate";
    const auto most = max_sample_rate();
    if (!most) return {name, kUntried, "cannot read kernel.perf_event_max_sample_rate"};
    const std::string finding = fmt::format("up to {} Hz", grouped(*most));
    if (*most >= kDefaultFrequency) return {name, kWorks, finding};
    return {name, kInPart, fmt::format("{}, below the default of {}", finding, kDefaultFrequency),
            remedies.by_sysctl("kernel.perf_event_max_sample_rate=100000")};
  }

  Check descriptors_check(const std::vector<Rehearsal>& rehearsals,
                          const Remedies& remedies) const {
    const std::string name = "descriptors";
    const std::string limit = "the hard limit is " + grouped(hard_limit(RLIMIT_NOFILE));
    const auto refused = std::find_if(rehearsals.begin(), rehearsals.end(),
                                      [](const Rehearsal& one) { return one.lacks_descriptors; });
    if (refused == rehearsals.end()) return {name, kWorks, limit};
    return {name, kInPart, fmt::format("{}, too low for `{}`", limit, refused->request),
            remedies.for_descriptors(std::max<std::size_t>(65536, 64 * tried_.cpus.size()))};
  }

  Check rings_check(const Remedies& remedies) const {
    const std::string name = "locked_memory";
    if (!tried_.allowed) return {name, kUntried, "needs perf_events"};
    if (tried_.ring_failure && free_descriptors() < 2 * tried_.cpus.size())
      return {name, kUntried, "needs descriptors"};
    const std::string size =
        fmt::format("each CPU's perf ring buffer gets {} KiB", grouped(tried_.ring_size / 1024));
    if (rings_are_whole()) return {name, kWorks, size};

    const std::size_t wanted = SampleRings::wanted_size(tried_.cpus.size());
    const std::size_t per_cpu =
        wanted + SampleRings::wanted_size(tried_.cpus.size(), SampleRings::Use::kNews) +
        2 * static_cast<std::size_t>(getpagesize());
    return {name, tried_.ring_failure ? kLacks : kInPart,
            tried_.ring_failure
                ? tried_.ring_failure->what()
                : fmt::format("{} of {}, and so overflows sooner", size, grouped(wanted / 1024)),
            remedies.for_locked_memory(per_cpu, tried_.cpus.size(), hard_limit(RLIMIT_MEMLOCK))};
  }

  Check processes_check() const {
    const std::string name = "pid_namespace";
    if (const std::optional<Error>& failure = tried_.proc_failure)
      return {name, kLacks, failure->what(), {.advice = failure->hint()}};
    if (in_root_pid_namespace()) return {name, kWorks, "every task of the machine has a pid here"};
    return {name,
            kInPart,
            "tasks outside this pid namespace are counted, but have no pid",
            {.advice = "run in the host's pid namespace, as with `docker run --pid=host`"}};
  }

  Check sandbox_check(const Remedies& remedies) const {
    std::vector<std::string> signs;
    if (!tried_.rights.container.empty())
      signs.push_back(fmt::format("a container ({})", tried_.rights.container));
    if (tried_.rights.in_user_namespace) signs.emplace_back("a user namespace");
    if (tried_.rights.has_seccomp_filter) signs.emplace_back("a seccomp filter");
    if (tried_.rights.locked_down) signs.emplace_back("kernel lockdown");
    Check check{"sandbox", kWorks, join(signs, ", ")};
    if (signs.empty()) check.finding = "no container, user namespace, seccomp filter or lockdown";

    const auto stops = [](Reach reach) {
      return reach == Reach::kFiltered || reach == Reach::kKills;
    };
    if (stops(tried_.rights.perf_call))
      check.remedy = remedies.for_perf(PerfAccess::kUserMode);
    else if (stops(tried_.rights.bpf_call) || tried_.rights.in_user_namespace ||
             tried_.rights.locked_down)
      check.remedy = remedies.for_bpf();
    if (!check.remedy.advice.empty()) check.status = kInPart;
    return check;
  }

  Attempts tried_;
};

}  // namespace

Diagnosis diagnose() {
  return Checkup(attempt_everything()).diagnosis();
}

}  // namespace perftally
