/* Detects that targets switch very often on this CPU, and wakes KeepaliveTimer in userspace. */
#pragma once

#include "perftally/pace.h"
#include "state.bpf.h"

/* Set by userspace. The switch rate is high if a window of time slices takes less than this. */
__u64 calm_lap_ns;

/* Userspace gives it an entry for each CPU. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pt_pace);
} paces SEC(".maps");

static __noinline void end_lap(const struct pt_cpu* cpu) {
  __u32 index = bpf_get_smp_processor_id();
  struct pt_pace* pace = bpf_map_lookup_elem(&paces, &index);
  if (!pace) return;

  __u64 lap_ns = cpu->since_ns - pace->lap_began_ns;
  pace->lap_began_ns = cpu->since_ns;
  if (lap_ns >= calm_lap_ns || pace->is_hurried) return;
  pace->is_hurried = true;
  wake_reader();
}

/* Exits count too, because an exit cancels the timer of an inherited clock as a switch does. */
static __always_inline void count_turn(struct pt_cpu* cpu) {
  if (++cpu->turns % PT_TURNS_IN_LAP == 0) end_lap(cpu);
}
