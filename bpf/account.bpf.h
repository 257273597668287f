/* The accounting that every program shares: what the counters gained goes to a row and a total. */
#pragma once

#include "sources.bpf.h"

/* One reading of the counters. */
struct charge {
  struct pt_cpu* cpu;
  struct pt_thread* thread; /* if it has an entry */
  struct pt_banks* row;     /* if there is room */
  __u64 due;                /* events that are about to count one more; see advance_counter() */
  __u64 now_ns;
  __u64 elapsed_ns;
  __u64 moved;
  bool has_members;
};

static __always_inline void add(struct pt_tally* sum, const struct pt_tally* delta) {
  sum->count += delta->count;
  sum->enabled_ns += delta->enabled_ns;
  sum->running_ns += delta->running_ns;
  sum->samples += delta->samples;
}

static __always_inline void credit(struct pt_cpu* cpu, struct pt_banks* row, __u32 event,
                                   const struct pt_tally* delta) {
  __u32 bank = cpu->snapshots & 1;
  add(&cpu->totals[event].bank[bank], delta);
  if (!row) return;
  barrier_var(row); /* or the compiler works out the address before the check */
  add(&row[event].bank[bank], delta);
}

/* 1 unless the value is 0, without a branch for the verifier to follow for each event. */
static __always_inline __u64 nonzero(__u64 value) {
  __u64 negated = -value;
  barrier_var(negated);
  return (value | negated) >> 63;
}

static __always_inline void charge_event(struct charge* charge, __u32 event) {
  struct pt_cpu* cpu = charge->cpu;
  struct pt_tally delta = {};
  __u64 due = (charge->due >> event) & 1;

  if (!has(config.inherited, event)) {
    if (!advance_counter(cpu, event, due, charge->now_ns, &delta)) cpu->losses.reads++;
  } else if (charge->has_members) {
    if (!advance_series(charge->thread, event, due, charge->elapsed_ns, &delta))
      cpu->losses.reads++;
  } else {
    /* Userspace finds the count in read(), and calls it unattributed. */
    delta.enabled_ns = delta.running_ns = charge->elapsed_ns;
  }
  charge->moved |= nonzero(delta.count) << event;
  credit(cpu, charge->row, event, &delta);

  struct pt_thread* thread = charge->thread;
  if (!has(config.stacks_take_gains, event) || !thread) return;
  barrier_var(thread); /* as in credit() */
  thread->members[event].unsampled += delta.count;
}

/* Charges the running target with everything since the counters were last read. */
static __noinline void settle(struct pt_cpu* cpu, struct task_struct* task, __u64 due) {
  struct pt_thread* thread = adopt(cpu, task);
  struct charge charge = {
      .cpu = cpu,
      .thread = thread,
      .row = row_of(thread),
      .due = due,
      .now_ns = cpu_time_ns(),
  };
  charge.elapsed_ns = charge.now_ns - cpu->since_ns;
  cpu->since_ns = charge.now_ns;

  if (!charge.row && (thread || !config.per_thread)) cpu->losses.threads++;
  if (config.inherited && thread) {
    charge.has_members = find_members(thread, task);
    if (!charge.has_members && !(task->flags & PF_EXITING)) cpu->losses.reads++;
  }
  for (__u32 event = 0; event < config.events; event++) charge_event(&charge, event);
  *(thread ? &thread->moved : &cpu->moved) |= charge.moved;
}

/*
 * Moves past what the counters gained for no row: while no target ran, or after a target's turn
 * ended unseen. The second belongs in the total.
 */
static __noinline void skip(struct pt_cpu* cpu, __u64 due) {
  cpu->since_ns = cpu_time_ns();
  for (__u32 event = 0; event < config.events; event++) {
    if (has(config.inherited, event)) continue;
    struct pt_tally delta = {};
    if (!advance_counter(cpu, event, (due >> event) & 1, cpu->since_ns, &delta))
      cpu->losses.reads++;
    if (cpu->on_target) credit(cpu, NULL, event, &delta);
  }
}

static __always_inline bool has_turn(const struct pt_cpu* cpu, struct task_struct* task) {
  return cpu->running == (__u64)task;
}

/* Ends the turn of the current task and begins that of `next`, which may be the same. */
static __always_inline void hand_over(struct pt_cpu* cpu, struct task_struct* current,
                                      struct task_struct* next, bool to_target, __u64 due) {
  if (cpu->on_target && has_turn(cpu, current))
    settle(cpu, current, due);
  else if (cpu->on_target || to_target)
    skip(cpu, due);
  cpu->running = (__u64)next;
  cpu->on_target = to_target;
}

/*
 * Returns the events that have a sample. A member of the leader's group has one only if it counted
 * since its last.
 */
static __always_inline __u64 count_sample(struct pt_cpu* cpu, struct pt_thread* thread,
                                          __u32 leader) {
  struct pt_banks* row = row_of(thread);
  __u64* moved = thread ? &thread->moved : &cpu->moved;
  __u64 sampled = (*moved & config.sampled_with[leader]) | 1ULL << leader;

  *moved &= ~sampled;
  for (__u32 event = 0; event < config.events; event++)
    credit(cpu, row, event, &(struct pt_tally){.samples = (sampled >> event) & 1});
  return sampled;
}

/* Takes a thread that will count no more out of every map. */
static __noinline void retire(struct pt_cpu* cpu, struct task_struct* task) {
  __u64 address = (__u64)task;
  struct pt_thread* thread = known_thread(task);
  if (!thread) return;

  close_rows(cpu, &thread->label);
  end_series(thread);
  bpf_map_delete_elem(&threads, &address);
}
