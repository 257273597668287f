#include "session/checkup.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "engine/probes.h"
#include "engine/sample_rings.h"
#include "host/tasks.h"
#include "host/tracefs.h"
#include "loader/kernel_types.h"
#include "session/pmu_checks.h"
#include "session/rehearsal.h"
#include "symbols/kallsyms.h"
#include "symbols/regular_file.h"

namespace perftally {
namespace {

constexpr auto kWorks = Check::Status::kOk;
constexpr auto kInPart = Check::Status::kLimited;
constexpr auto kLacks = Check::Status::kMissing;
constexpr auto kUntried = Check::Status::kUnknown;

// Empty if the attempt succeeds.
std::optional<Error> failure_of(const std::function<void()>& attempt) {
  try {
    attempt();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

void require_reach(Reach reach, const std::string& call) {
  if (reach == Reach::kNotBuilt) throw Error(fmt::format("this kernel has no {}()", call));
  if (reach != Reach::kReaches)
    throw Error(fmt::format("a seccomp filter {} {}()",
                            reach == Reach::kKills ? "kills whoever calls" : "refuses", call));
}

rlim_t hard_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_max;
}

// Tries everything first, since a remedy depends on what else is lacking.
class Checkup {
 public:
  Checkup() : rights_(read_rights()), cpus_(online_cpus("/sys")) {
    if (cpus_.empty()) throw Error("/sys lists no CPUs", "mount sysfs there");
    for (const PerfAccess access :
         {PerfAccess::kUserMode, PerfAccess::kKernelMode, PerfAccess::kWholeCpus}) {
      perf_failures_[access] = failure_of([&] { try_perf(access); });
      if (!perf_failures_[access]) allowed_ = access;
    }
    // Before libbpf raises the limit on locked memory, which it does if it may not load.
    if (allowed_) ring_failure_ = failure_of([&] { try_rings(); });
    types_failure_ = failure_of([] { read_kernel_types({}); });
    bpf_failure_ = failure_of([&] { try_bpf(); });
    sees_symbols_ = Kallsyms(open_regular("/proc/kallsyms")).has_addresses();
  }

  Diagnosis diagnosis() const {
    const Remedies remedies(rights_, lacking());
    const PmuChecks pmus = check_pmus(allowed_, rights_, remedies);
    utsname system{};
    uname(&system);
    Diagnosis result{.kernel_release = system.release,
                     .uid = rights_.uid,
                     .rehearsals = rehearse_usual_requests(rights_, pmus.uncore_event)};
    for (const Capability one : rights_.effective)
      if (rights_.has(one)) result.capabilities.push_back(capability_name(one));

    // In this order, no remedy's level of perf_event_paranoid undoes an earlier one.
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
  void try_perf(PerfAccess access) const {
    require_reach(rights_.perf_call, "perf_event_open");
    Event clock = clock_event();
    clock.modifiers.user = access != PerfAccess::kKernelMode;
    const bool on_cpu = access == PerfAccess::kWholeCpus;
    if (try_open(make_attr(clock, {}, true), on_cpu ? kAnyTask : kCallingThread,
                 on_cpu ? cpus_.front() : kAnyCpu))
      return;
    const int code = errno;
    throw system_error(on_cpu                 ? "cannot count a CPU"
                       : clock.modifiers.user ? "cannot count a task"
                                              : "cannot count kernel mode",
                       code);
  }

  void try_bpf() {
    require_reach(rights_.bpf_call, "bpf");
    require_bpf();
    TallyProgram program({.config = {.events = 1,
                                     .per_thread = 1,
                                     .root_namespace = in_root_pid_namespace(),
                                     .clock = PT_MAX_EVENTS},
                          .max_threads = 1,
                          .sampling = true},
                         {});
    program.attach_hooks();
    if (allowed_) exit_hook_sees_events_ = exit_hook_sees_events(program);
  }

  // A profile without BPF takes the most: rings of both uses at once.
  void try_rings() {
    OpenMode mode;
    const SampleRings news(cpus_, mode, SampleRings::Use::kNews);
    ring_size_ = SampleRings(cpus_, mode).ring_size();
  }

  bool rings_are_whole() const { return ring_size_ == SampleRings::wanted_size(cpus_.size()); }

  Capabilities lacking() const {
    Capabilities capabilities;
    if (bpf_failure_) capabilities.insert(Capability::kBpf);
    if (!sees_symbols_) capabilities.insert(Capability::kSyslog);
    if (allowed_ && !rings_are_whole()) capabilities.insert(Capability::kIpcLock);
    return capabilities;
  }

  Check perf_check(const std::string& name, PerfAccess access, const std::string& success,
                   const Remedies& remedies) const {
    const std::optional<Error>& failure = perf_failures_.at(access);
    std::string finding = failure ? failure->what() : success;
    if (rights_.paranoid && rights_.perf_call == Reach::kReaches &&
        (failure || access == PerfAccess::kUserMode))
      finding += fmt::format(" (perf_event_paranoid is {})", *rights_.paranoid);
    if (!failure) return {name, kWorks, finding};
    return {name, kLacks, finding, remedies.for_perf(access)};
  }

  Check symbols_check(const Remedies& remedies) const {
    const std::string name = "kernel_symbols";
    if (sees_symbols_) return {name, kWorks, "/proc/kallsyms names kernel functions"};
    if (!open_regular("/proc/kallsyms"))
      return {
          name,
          kLacks,
          "cannot read /proc/kallsyms",
          {.advice = "it takes a kernel with CONFIG_KALLSYMS, and a /proc that does not hide it"}};
    return {name, kLacks,
            fmt::format("/proc/kallsyms shows no addresses (kptr_restrict is {})",
                        rights_.kptr_restrict.value_or(0)),
            remedies.for_kernel_symbols()};
  }

  static Check tracepoints_check(const Remedies& remedies) {
    const std::string name = "tracefs";
    const auto failure = failure_of([] {
      if (!Tracefs("/sys").id("sched:sched_switch"))
        throw Error("tracefs has no sched:sched_switch");
    });
    if (!failure) return {name, kWorks, "tracepoints can be named"};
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
    if (!types_failure_) return {name, kWorks, fmt::format("{} can be read", kKernelTypesPath)};
    return {name,
            kLacks,
            types_failure_->what(),
            {.advice = "boot a kernel that was built with CONFIG_DEBUG_INFO_BTF"}};
  }

  Check bpf_check(const Remedies& remedies) const {
    const std::string name = "bpf";
    if (!bpf_failure_) return {name, kWorks, "the programs load and attach"};
    if (types_failure_) return {name, kUntried, "needs kernel_btf"};
    if (rights_.bpf_call != Reach::kReaches || rights_.locked_down ||
        bpf_failure_->hint() == kBpfRightsHint)
      return {name, kLacks, bpf_failure_->what(), remedies.for_bpf()};
    if (free_descriptors() < TallyProgram::kDescriptors)
      return {name, kUntried, "needs descriptors"};
    return {name,
            kLacks,
            bpf_failure_->what(),
            {.advice = "it takes Linux 6.1 or later with CONFIG_BPF_EVENTS; `perftally record -v "
                       "true` shows the kernel's reason"}};
  }

  Check inheritance_check() const {
    const std::string name = "inherited_groups";
    const char* instead = "; `auto` takes the percpu engine instead, which is as exact";
    if (!allowed_) return {name, kUntried, "needs perf_events"};
    if (!can_inherit_sample_read())
      return {name,
              kLacks,
              "the samples of an inherited group cannot read its members",
              {.advice = fmt::format("it takes Linux 6.12{}", instead)}};
    if (exit_hook_sees_events_ == false)
      return {name,
              kInPart,
              "a thread's events are gone before the exit hook can read them",
              {.advice = fmt::format("it takes a newer kernel{}", instead)}};
    return {name, kWorks, "the samples of an inherited group read its members"};
  }

  Check serve_check(const Remedies& remedies) const {
    const Rehearsal rehearsal = rehearse_serve(rights_);
    if (!rehearsal.engine.empty()) return {"serve", kWorks, "it can count by cgroup"};
    if (rehearsal.lacks_descriptors) return {"serve", kUntried, "needs descriptors"};
    // The remedy for BPF brings CAP_PERFMON along, which is enough up to level 2.
    const bool lacks_cpus = allowed_ != PerfAccess::kWholeCpus;
    if (lacks_cpus && (!bpf_failure_ || !allowed_))
      return {"serve", kLacks, rehearsal.error, remedies.for_perf(PerfAccess::kWholeCpus)};
    const Check bpf = bpf_check(remedies);
    if (bpf.status == kLacks) return {"serve", kLacks, rehearsal.error, bpf.remedy};
    return {"serve", kUntried, bpf_failure_ ? bpf.finding : rehearsal.error};
  }

  // The kernel lowers the setting by itself when samples take long.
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
            remedies.for_descriptors(std::max<std::size_t>(65536, 64 * cpus_.size()))};
  }

  Check rings_check(const Remedies& remedies) const {
    const std::string name = "locked_memory";
    if (!allowed_) return {name, kUntried, "needs perf_events"};
    if (ring_failure_ && free_descriptors() < 2 * cpus_.size())
      return {name, kUntried, "needs descriptors"};
    const std::string size =
        fmt::format("each CPU's sample ring gets {} KiB", grouped(ring_size_ / 1024));
    if (rings_are_whole()) return {name, kWorks, size};

    const std::size_t wanted = SampleRings::wanted_size(cpus_.size());
    const std::size_t per_cpu = wanted +
                                SampleRings::wanted_size(cpus_.size(), SampleRings::Use::kNews) +
                                2 * static_cast<std::size_t>(getpagesize());
    return {name, ring_failure_ ? kLacks : kInPart,
            ring_failure_
                ? ring_failure_->what()
                : fmt::format("{} of {}, and so overflows sooner", size, grouped(wanted / 1024)),
            remedies.for_locked_memory(per_cpu, cpus_.size(), hard_limit(RLIMIT_MEMLOCK))};
  }

  static Check processes_check() {
    const std::string name = "pid_namespace";
    if (const auto failure = failure_of(require_own_proc))
      return {name, kLacks, failure->what(), {.advice = failure->hint()}};
    if (in_root_pid_namespace()) return {name, kWorks, "every task of the machine can be named"};
    return {name,
            kInPart,
            "tasks outside this pid namespace are counted, but have no pid",
            {.advice = "run in the host's pid namespace, as with `docker run --pid=host`"}};
  }

  Check sandbox_check(const Remedies& remedies) const {
    std::vector<std::string> signs;
    if (!rights_.container.empty())
      signs.push_back(fmt::format("a container ({})", rights_.container));
    if (rights_.in_user_namespace) signs.emplace_back("a user namespace");
    if (rights_.has_seccomp_filter) signs.emplace_back("a seccomp filter");
    if (rights_.locked_down) signs.emplace_back("kernel lockdown");
    Check check{"sandbox", kWorks, join(signs, ", ")};
    if (signs.empty()) check.finding = "no container, user namespace, seccomp filter or lockdown";

    const auto stops = [](Reach reach) {
      return reach == Reach::kFiltered || reach == Reach::kKills;
    };
    if (stops(rights_.perf_call))
      check.remedy = remedies.for_perf(PerfAccess::kUserMode);
    else if (stops(rights_.bpf_call) || rights_.in_user_namespace || rights_.locked_down)
      check.remedy = remedies.for_bpf();
    if (!check.remedy.advice.empty()) check.status = kInPart;
    return check;
  }

  Rights rights_;
  CpuList cpus_;
  std::map<PerfAccess, std::optional<Error>> perf_failures_;
  // The most that may be counted.
  std::optional<PerfAccess> allowed_;
  std::optional<Error> types_failure_;
  std::optional<Error> bpf_failure_;
  std::optional<bool> exit_hook_sees_events_;
  bool sees_symbols_ = false;
  std::optional<Error> ring_failure_;
  std::size_t ring_size_ = 0;
};

}  // namespace

Diagnosis diagnose() {
  return Checkup().diagnosis();
}

}  // namespace perftally
