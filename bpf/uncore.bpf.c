/*
 * The BPF programs of the `uncore` engine. They add up uncore counters in a hash keyed by (event,
 * socket, die), in a sum for each counter, and in a total for each event. A snapshot pauses the
 * ticks, so these maps need no banks.
 */
#include "perftally/uncore.h"
#include "counter.bpf.h"

char pt_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct pt_uncore_config config;

/* Set by userspace while it reads the maps, so that all of them cover the same counts. */
bool paused;
__u64 failed_reads;

/* Userspace sizes the maps. A counter has the same index here and in `counters`. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pt_uncore_counter);
} uncore_counters SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __type(key, struct pt_die_key);
  __type(value, struct pt_reading);
} die_sums SEC(".maps");

/* The total of each event, kept apart from the sums by die. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pt_reading);
} event_totals SEC(".maps");

/* Several CPUs add to one die where a PMU has a counter in each core. */
static __always_inline void add(struct pt_reading* sum, const struct pt_reading* delta) {
  if (!sum) return;
  barrier_var(sum);
  __sync_fetch_and_add(&sum->count, delta->count);
  __sync_fetch_and_add(&sum->enabled_ns, delta->enabled_ns);
  __sync_fetch_and_add(&sum->running_ns, delta->running_ns);
}

static __noinline void add_to_sums(struct pt_uncore_counter* counter) {
  bpf_map_update_elem(&die_sums, &counter->key, &(struct pt_reading){}, BPF_NOEXIST);
  add(bpf_map_lookup_elem(&die_sums, &counter->key), &counter->pending);
  add(bpf_map_lookup_elem(&event_totals, &counter->key.event), &counter->pending);
  add(&counter->sum, &counter->pending);
  counter->pending = (struct pt_reading){};
}

struct pass {
  /* Set for a snapshot. A gauge is added once for each snapshot, and not at the ticks. */
  bool with_gauges;
};

static long read_counter(__u32 index, const struct pass* pass) {
  __u32 cpu = bpf_get_smp_processor_id();
  struct pt_uncore_counter* counter = bpf_map_lookup_elem(&uncore_counters, &index);
  if (!counter || counter->cpu != cpu || (counter->is_gauge && !pass->with_gauges)) return 0;

  struct pt_reading now = {};
  if (read_with_times(index, config.has_times_helper, (__u64)config.uncore_counters + cpu, &now)) {
    __sync_fetch_and_add(&failed_reads, 1);
    return 0;
  }
  __u64 running_ns = advance_value(&counter->last.running_ns, now.running_ns);
  if (!counter->is_gauge)
    counter->pending.count += advance_value(&counter->last.count, now.count);
  else if (running_ns > 0)
    counter->pending.count = now.count;
  counter->pending.enabled_ns += advance_value(&counter->last.enabled_ns, now.enabled_ns);
  counter->pending.running_ns += running_ns;
  if (!counter->is_shared) add_to_sums(counter);
  return 0;
}

/*
 * The view of the current shared counter that has run longest so far. It is not in the bpf_loop
 * context, because Linux 6.1 verifies one iteration and treats the values on the stack as
 * constants.
 */
__u32 best_view;
bool has_best_view;

static long resolve_shared_counter(__u32 index, void* context __attribute__((unused))) {
  __u32 chosen_index = has_best_view ? best_view : index;
  struct pt_uncore_counter* counter = bpf_map_lookup_elem(&uncore_counters, &index);
  if (!counter || !counter->is_shared) return 0;
  struct pt_uncore_counter* chosen = bpf_map_lookup_elem(&uncore_counters, &chosen_index);
  if (!chosen) return 0;

  if (pt_ran_longer(counter->pending.running_ns, chosen->pending.running_ns)) {
    chosen->pending = (struct pt_reading){};
    chosen = counter;
    chosen_index = index;
  } else if (chosen_index != index) {
    counter->pending = (struct pt_reading){};
  }
  best_view = chosen_index;
  has_best_view = !counter->is_last_view;
  if (counter->is_last_view) add_to_sums(chosen);
  return 0;
}

/* Uncore events cannot sample, so a clock runs this once a second on each CPU that owns one. */
SEC("perf_event")
int pt_uncore_tick(void* context __attribute__((unused))) {
  if (!paused) bpf_loop(config.uncore_counters, read_counter, &(struct pass){}, 0);
  return 0;
}

/* Not attached. Userspace test-runs it for a snapshot, with the ticks paused. */
SEC("raw_tp")
int pt_uncore_flush(const __u64* args) {
  if (args[0] == PT_READ_COUNTERS)
    bpf_loop(config.uncore_counters, read_counter, &(struct pass){.with_gauges = true}, 0);
  else
    bpf_loop(config.uncore_counters, resolve_shared_counter, NULL, 0);
  return PT_DONE;
}
