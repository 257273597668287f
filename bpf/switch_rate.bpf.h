/* Detects that targets switch very often on this CPU, and wakes KeepaliveTimer in userspace. */
#pragma once

#include "perftally/switch_rate.h"
#include "state.bpf.h"

/* Set by userspace. The switch rate is high if a window of time slices takes less than this. */
__u64 min_window_ns;

/* Userspace gives it an entry for each CPU. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pt_switch_rate);
} switch_rates SEC(".maps");

static __noinline void end_rate_window(const struct pt_cpu* cpu) {
  __u32 index = bpf_get_smp_processor_id();
  struct pt_switch_rate* rate = bpf_map_lookup_elem(&switch_rates, &index);
  if (!rate) return;

  __u64 window_ns = cpu->since_ns - rate->window_start_ns;
  rate->window_start_ns = cpu->since_ns;
  if (window_ns >= min_window_ns || rate->is_high) return;
  rate->is_high = true;
  wake_reader();
}

/* Exits count too, because an exit cancels the timer of an inherited clock as a switch does. */
static __always_inline void count_slice(struct pt_cpu* cpu) {
  if (++cpu->slices % PT_SLICES_PER_WINDOW == 0) end_rate_window(cpu);
}
