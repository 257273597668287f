#include "commands/doctor/attempts.h"

#include <fmt/core.h>

#include <functional>

#include "engine/probes.h"
#include "engine/sample_rings.h"
#include "host/cpus.h"
#include "host/tasks.h"
#include "host/tracefs.h"
#include "loader/kernel_types.h"
#include "symbols/files/regular_file.h"
#include "symbols/kernel/kallsyms.h"

namespace perftally {
namespace {

// Returns the error that `attempt` throws, if any.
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

void try_perf(const Attempts& tried, PerfAccess access) {
  require_reach(tried.rights.perf_call, "perf_event_open");
  Event clock = clock_event();
  clock.modifiers.user = access != PerfAccess::kKernelMode;
  const bool on_cpu = access == PerfAccess::kWholeCpus;
  if (try_open(make_attr(clock, {}, true), on_cpu ? kAnyTask : kCallingThread,
               on_cpu ? tried.cpus.front() : kAnyCpu))
    return;
  const int code = errno;
  throw system_error(on_cpu                 ? "cannot count a CPU"
                     : clock.modifiers.user ? "cannot count a task"
                                            : "cannot count kernel mode",
                     code);
}

void try_bpf(Attempts& tried) {
  require_reach(tried.rights.bpf_call, "bpf");
  require_bpf();
  TallyProgram program({.config = {.events = 1,
                                   .per_thread = 1,
                                   .root_namespace = in_root_pid_namespace(),
                                   .clock = PT_MAX_EVENTS},
                        .max_threads = 1,
                        .sampling = true},
                       {});
  program.attach_hooks();
  if (tried.allowed) tried.exit_hook_sees_events = exit_hook_sees_events(program);
}

// The worst case is a profile without BPF, which maps sample and side-band ring buffers at once.
void try_rings(Attempts& tried) {
  OpenMode mode;
  const SampleRings news(tried.cpus, mode, SampleRings::Use::kNews);
  tried.ring_size = SampleRings(tried.cpus, mode).ring_size();
}

void try_tracefs() {
  if (!Tracefs("/sys").id("sched:sched_switch")) throw Error("tracefs has no sched:sched_switch");
}

}  // namespace

Attempts attempt_everything() {
  Attempts tried{.rights = read_rights(), .cpus = online_cpus("/sys")};
  if (tried.cpus.empty()) throw Error("/sys lists no CPUs", "mount sysfs there");
  for (const PerfAccess access :
       {PerfAccess::kUserMode, PerfAccess::kKernelMode, PerfAccess::kWholeCpus}) {
    tried.perf_failures[access] = failure_of([&] { try_perf(tried, access); });
    if (!tried.perf_failures[access]) tried.allowed = access;
  }
  // This must precede the BPF probe, as libbpf raises RLIMIT_MEMLOCK when it may not load programs.
  if (tried.allowed) tried.ring_failure = failure_of([&] { try_rings(tried); });
  tried.types_failure = failure_of([] { read_kernel_types({}); });
  tried.bpf_failure = failure_of([&] { try_bpf(tried); });
  tried.sees_symbols = Kallsyms(open_regular("/proc/kallsyms")).has_addresses();
  tried.tracefs_failure = failure_of(try_tracefs);
  tried.proc_failure = failure_of(require_own_proc);
  return tried;
}

}  // namespace perftally
