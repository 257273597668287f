// What loading and running any of the BPF objects takes.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/fd.h"
#include "base/ids.h"
#include "base/messages.h"

struct bpf_map;

namespace perftally {

inline constexpr const char* kBpfRightsHint = "run as root, or with CAP_BPF and CAP_PERFMON";

// Throws Unavailable if the caller may not load tracing programs, or the kernel cannot.
void require_bpf();
// Whether the kernel has bpf_perf_event_read_value. See counter.bpf.h for what stands in for it.
bool has_times_helper();
// BPF sizes its per-CPU values by these, not by the online ones.
std::uint32_t possible_cpus();

// Throws if a call of libbpf or the kernel failed.
void check_bpf(int result, std::string_view action);
// Takes the result of loading an object, and libbpf's log. Throws Unavailable if the kernel
// refused.
void check_loaded(int result, const std::string& log, const Messages& messages);

// The values of an array that was made with BPF_F_MMAPABLE.
Mapping map_array(const bpf_map* map);
void put_counter(const bpf_map* counters, std::size_t slot, int event_fd);
// The program stays on the event, and on each copy made of it from now on, until it closes.
void attach_to_event(int program_fd, int event_fd);

// Runs the program on that CPU until it replies PT_DONE. False if the CPU is offline.
bool run_on(int program_fd, Cpu cpu, std::uint64_t request, std::uint64_t argument = 0);

}  // namespace perftally
