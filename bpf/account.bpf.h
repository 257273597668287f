/*
 * The accounting that all programs of tally.bpf.c share. account_deltas() computes what each event
 * has counted since its last call. It adds that to the running thread's row and, separately, to the
 * CPU's total, so that a full map never affects a total.
 *
 * The verifier walks a loop over the events once for each path that leads to it, which is most of
 * the load time. So each step has a short loop of its own, behind its own checks.
 */
#pragma once

#include "sources.bpf.h"

static __always_inline struct pt_tally* in_use(const struct pt_cpu* cpu, struct pt_banks* banks) {
  return &banks->bank[cpu->snapshots & 1];
}

static __always_inline void add(struct pt_tally* sum, const struct pt_reading* gain) {
  sum->count += gain->count;
  sum->enabled_ns += gain->enabled_ns;
  sum->running_ns += gain->running_ns;
}

/*
 * Fills cpu->deltas from the per-CPU counters. `pending` is the set of events that the kernel is
 * about to increment for the running task.
 */
static __always_inline void read_counters(struct pt_cpu* cpu, __u64 due) {
  __u64 now_ns = cpu_time_ns();
  cpu->losses.reads += is_error(now_ns);
  __u64 elapsed_ns = cpu->elapsed_ns = advance_value(&cpu->since_ns, now_ns);
  for (__u32 event = 0, events = config.events; event < events; event++) {
    if (has(config.multiplexed, event))
      advance_with_times(cpu, event);
    else
      cpu->gains[event] = (struct pt_reading){advance_count(cpu, event, (due >> event) & 1),
                                              elapsed_ns, elapsed_ns};
  }
}

/*
 * Clears the deltas of inherited events that cannot be read. Userspace still sees those counts in
 * read(), and reports them as unattributed.
 */
static __always_inline void assume_no_counts(struct pt_cpu* cpu, __u64 elapsed_ns) {
  for (__u32 event = 0, events = config.events; event < events; event++)
    if (has(config.inherited, event))
      cpu->gains[event] = (struct pt_reading){.enabled_ns = elapsed_ns, .running_ns = elapsed_ns};
}

/*
 * Replaces the deltas of inherited events with those of the thread's own copies. A thread that has
 * no copies, such as one that runs a setuid program, keeps the deltas of the per-CPU counters.
 */
static __always_inline void read_series(struct pt_cpu* cpu, struct pt_thread* thread,
                                        struct task_struct* task, __u64 due) {
  if (!thread || (exit_probe != PT_EXIT_WITH_EVENTS && (task->flags & PF_EXITING))) {
    assume_no_counts(cpu, cpu->elapsed_ns);
    return;
  }
  if (!find_members(thread, task)) return;
  for (__u32 event = 0, events = config.events; event < events; event++)
    if (has(config.inherited, event) &&
        !advance_series(thread, event, (due >> event) & 1, cpu->elapsed_ns, &cpu->gains[event]))
      cpu->losses.reads++;
}

static __always_inline void add_gains(const struct pt_cpu* cpu, struct pt_banks* sums) {
  struct pt_tally* first = in_use(cpu, sums);
  for (__u32 event = 0, events = config.events; event < events; event++)
    add(first + (__u64)event * PT_BANKS, &cpu->gains[event]);
}

/* Returns 1 unless the value is 0. A branch would be one more path per event for the verifier. */
static __always_inline __u64 nonzero(__u64 value) {
  __u64 negated = -value;
  barrier_var(negated);
  return (value | negated) >> 63;
}

static __always_inline void keep_for_sample(struct pt_cpu* cpu, struct pt_thread* thread) {
  __u64 moved = 0;
  for (__u32 event = 0, events = config.events; event < events; event++)
    moved |= nonzero(cpu->gains[event].count) << event;
  if (!thread) {
    cpu->moved |= moved;
    return;
  }
  barrier_var(thread); /* or the compiler computes an address before the NULL check */
  thread->moved |= moved;
  if (!config.stacks_take_gains) return;
  for (__u32 event = 0, events = config.events; event < events; event++)
    if (has(config.stacks_take_gains, event))
      thread->members[event].unsampled += cpu->gains[event].count;
}

static __always_inline void charge(struct pt_cpu* cpu, struct task_struct* task, __u64 due) {
  struct pt_thread* thread = adopt(cpu, task);
  if (config.inherited) read_series(cpu, thread, task, due);
  if (config.sampling) keep_for_sample(cpu, thread);

  struct pt_banks* row = row_of(thread);
  if (row)
    add_gains(cpu, row);
  else if (thread || !config.per_thread)
    cpu->losses.threads++;
}

static __always_inline bool has_turn(const struct pt_cpu* cpu, struct task_struct* task) {
  return cpu->running == (__u64)task;
}

/*
 * Reads all that was counted since the last call. If the time slice belongs to a target, the deltas
 * go to the total. They also go to the row of `task`, unless the target left the CPU in a switch
 * that the kernel did not report (`was_on_cpu` is false).
 */
static __always_inline void settle(struct pt_cpu* cpu, struct task_struct* task, bool had_turn,
                                   __u64 due) {
  read_counters(cpu, due);
  if (!cpu->on_target) return;
  if (had_turn)
    charge(cpu, task, due);
  else if (config.inherited)
    assume_no_counts(cpu, 0);
  add_gains(cpu, cpu->totals);
}

/*
 * Ends the time slice of `current` and begins one for `next`, which may be the same task. A slice
 * is attributed to the cgroup in which it began, because the kernel reports a move only afterwards.
 */
static __always_inline void hand_over(struct pt_cpu* cpu, struct task_struct* current,
                                      struct task_struct* next, bool to_target, __u64 due) {
  __u64 cgroup = 0;
  if (follows_cgroups() && to_target) to_target = place_turn(next, &cgroup);
  if (cpu->on_target || to_target) settle(cpu, current, has_turn(cpu, current), due);
  if (config.by_cgroup) cpu->cgroup = cgroup;
  cpu->running = (__u64)next;
  cpu->on_target = to_target;
}

static __noinline void add_samples(const struct pt_cpu* cpu, struct pt_banks* sums, __u64 sampled) {
  for (__u32 event = 0, events = config.events; event < events; event++)
    in_use(cpu, &sums[event])->samples += (sampled >> event) & 1;
}

/*
 * Counts one sample, and returns the set of events that it covers. A member of the leader's group
 * is in the set only if it has counted something since its last sample.
 */
static __always_inline __u64 count_sample(struct pt_cpu* cpu, struct pt_thread* thread,
                                          __u32 leader) {
  struct pt_banks* row = row_of(thread);
  __u64* moved = thread ? &thread->moved : &cpu->moved;
  __u64 sampled = (*moved & config.sampled_with[leader]) | 1ULL << leader;

  *moved &= ~sampled;
  add_samples(cpu, cpu->totals, sampled);
  if (row) add_samples(cpu, row, sampled);
  return sampled;
}

/* Removes an exiting thread from every map, and sends its rows to userspace. */
static __noinline void retire(struct pt_cpu* cpu, struct task_struct* task) {
  __u64 address = (__u64)task;
  struct pt_thread* thread = known_thread(task);
  if (!thread) return;

  close_rows(cpu, &thread->label);
  end_series(thread);
  bpf_map_delete_elem(&threads, &address);
}
