#include "commands/doctor/probe_results.h"

#include <fmt/core.h>

#include <functional>

#include "engine/probes.h"
#include "engine/sample_rings.h"
#include "host/cpus.h"
#include "host/tasks.h"
#include "host/tracefs.h"
#include "loader/object.h"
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

void require_syscall(SyscallAccess syscall_access, const std::string& call) {
  if (syscall_access == SyscallAccess::kNotBuilt)
    throw Error(fmt::format("this kernel has no {}()", call));
  if (syscall_access != SyscallAccess::kAllowed)
    throw Error(fmt::format(
        "a seccomp filter {} {}()",
        syscall_access == SyscallAccess::kKills ? "kills whoever calls" : "refuses", call));
}

void try_perf(const ProbeResults& probes, PerfAccess access) {
  require_syscall(probes.privileges.perf_call, "perf_event_open");
  Event clock = clock_event();
  clock.modifiers.user = access != PerfAccess::kKernelMode;
  const bool on_cpu = access == PerfAccess::kWholeCpus;
  if (try_open(make_attr(clock, {}, true), on_cpu ? kAnyTask : kCallingThread,
               on_cpu ? probes.cpus.front() : kAnyCpu))
    return;
  const int code = errno;
  throw system_error(on_cpu                 ? "cannot count a CPU"
                     : clock.modifiers.user ? "cannot count a task"
                                            : "cannot count kernel mode",
                     code);
}

void try_bpf(ProbeResults& probes) {
  require_syscall(probes.privileges.bpf_call, "bpf");
  require_bpf();
  TallyProgram program({.config = {.events = 1,
                                   .per_thread = 1,
                                   .root_namespace = in_root_pid_namespace(),
                                   .clock = PT_MAX_EVENTS,
                                   .sampling = 1},
                        .max_threads = 1},
                       {});
  program.attach_tracepoints();
  if (probes.allowed) probes.exit_tracepoint_sees_events = exit_tracepoint_sees_events(program);
}

// The worst case is a profile without BPF, which maps sample and side-band ring buffers at once.
void try_rings(ProbeResults& probes) {
  OpenMode mode;
  const SampleRings sideband(probes.cpus, mode, SampleRings::Use::kMappings);
  probes.ring_size = SampleRings(probes.cpus, mode).ring_size();
}

void try_tracefs() {
  if (!Tracefs("/sys").id("sched:sched_switch")) throw Error("tracefs has no sched:sched_switch");
}

}  // namespace

ProbeResults run_probes() {
  ProbeResults probes{.privileges = read_privileges(), .cpus = online_cpus("/sys")};
  if (probes.cpus.empty()) throw Error("/sys lists no CPUs", "mount sysfs there");
  for (const PerfAccess access :
       {PerfAccess::kUserMode, PerfAccess::kKernelMode, PerfAccess::kWholeCpus}) {
    probes.perf_failures[access] = failure_of([&] { try_perf(probes, access); });
    if (!probes.perf_failures[access]) probes.allowed = access;
  }
  // This must precede the BPF probe, as libbpf raises RLIMIT_MEMLOCK when it may not load programs.
  if (probes.allowed) probes.ring_failure = failure_of([&] { try_rings(probes); });
  probes.btf_failure = failure_of(require_kernel_btf);
  probes.bpf_failure = failure_of([&] { try_bpf(probes); });
  probes.sees_symbols = Kallsyms(open_regular("/proc/kallsyms")).has_addresses();
  probes.tracefs_failure = failure_of(try_tracefs);
  probes.proc_failure = failure_of(require_own_proc);
  return probes;
}

}  // namespace perftally
