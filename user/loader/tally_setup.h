// Fits the BPF object to a run before it is loaded: its constants, maps and programs.
#pragma once

#include <cstdint>
#include <vector>

#include "perftally/abi.h"

struct bpf_program;
struct tally_bpf;

namespace perftally {

struct TallySetup {
  // The loader fills in what depends on the machine alone, and the ranks of weighed events.
  pt_config config{};
  std::uint32_t max_threads = 0;
  std::uint32_t max_event_ids = 0;
  std::uint32_t target_cgroups = 0;
  bool sampling = false;
  // See pt_config.
  bool watches_execs = false;
  std::uint32_t max_stacks = 0;
  // kernel.perf_event_max_stack, or 0 if it is not known.
  std::uint64_t kernel_frame_limit = 0;
  std::size_t loading_threads = 1;
  // With any, the maps are allocated in advance. An entry that is freed waits for a grace period
  // of RCU Tasks Trace, in which Linux 6.1 and 6.12 interrupt every CPU that is busy.
  std::uint32_t left_out_cpus = 0;
  std::uint64_t samples_per_second = 0;  // at most, on one CPU
};

// Leaves every program to be loaded later.
void configure(tally_bpf& skeleton, const TallySetup& setup);

// In an order that gives each loading thread about as much to verify.
std::vector<const bpf_program*> programs_in_use(const tally_bpf& skeleton);

}  // namespace perftally
