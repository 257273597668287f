/* The two sources of counts: per-CPU counters, and a thread's own copies of inherited events. */
#pragma once

#include "rows.bpf.h"

static __always_inline void advance(struct pt_reading* last, const struct pt_reading* now,
                                    struct pt_reading* delta) {
  delta->count = advance_value(&last->count, now->count);
  delta->enabled_ns = advance_value(&last->enabled_ns, now->enabled_ns);
  delta->running_ns = advance_value(&last->running_ns, now->running_ns);
}

static __always_inline __u64 counter_slot(__u32 event) {
  return pt_counter_slot(config.events, bpf_get_smp_processor_id(), event);
}

/* A clock that is being counted anyway saves reading another one at each switch. */
static __always_inline __u64 cpu_time_ns(void) {
  if (config.clock == PT_MAX_EVENTS) return bpf_ktime_get_ns();
  return bpf_perf_event_read(&counters, counter_slot(config.clock));
}

/* For counters that are new. The array keeps each alive until the next takes its slot. */
static __always_inline void find_counters(struct pt_cpu* cpu) {
  cpu->since_ns = 0;
  for (__u32 event = 0; event < config.events; event++) {
    cpu->last[event] = (struct pt_reading){};
    if (has(config.in_place, event))
      cpu->count_fields[event] = (__u64)&event_in(counter_slot(event))->count;
  }
}

/* For an event that may have to wait for its PMU. */
static __always_inline void advance_with_times(struct pt_cpu* cpu, __u32 event) {
  struct pt_reading now = {};
  long error = read_with_times(counter_slot(event), config.has_times_helper,
                               counter_slot(config.events), &now);
  /* An event of one kind of core has no counter on the others. */
  if (error && error != -ENOENT) cpu->losses.reads++;
  if (error)
    cpu->gains[event] = (struct pt_reading){};
  else
    advance(&cpu->last[event], &now, &cpu->gains[event]);
}

/*
 * For an event that always runs. `due` is what it is about to count for the running task: the
 * kernel counts a switch just after its tracepoint, when the next task's turn has begun here.
 */
static __always_inline __u64 advance_count(struct pt_cpu* cpu, __u32 event, __u64 due) {
  __u64* last = &cpu->last[event].count;
  if (has(config.in_place, event))
    return advance_value(last, read_word((void*)cpu->count_fields[event]) + due);
  if (has(config.hooked, event)) return due;
  if (event == config.clock) return cpu->elapsed_ns;

  __u64 count = bpf_perf_event_read(&counters, counter_slot(event));
  if (!is_error(count)) return advance_value(last, count);
  cpu->losses.reads++;
  return 0;
}

/* The id that userspace knows: that of the event it opened. */
static __always_inline __u64 primary_id(struct perf_event* event) {
  struct perf_event* parent = FIELD(event, parent);
  struct perf_event* primary = parent ? parent : event;
  return FIELD(primary, id);
}

struct search {
  struct pt_thread* thread;
  struct list_head* head;
  struct list_head* node;
};

static long visit_event(__u32 step __attribute__((unused)), struct search* search) {
  struct list_head* node = search->node;
  node = FIELD(node, next);
  if (!node || node == search->head) return 1;
  search->node = node;

  struct perf_event* event = (void*)node - bpf_core_field_offset(struct perf_event, event_entry);
  /* A check samples through more copies, one for each CPU. */
  if (config.pass_samples && FIELD(event, cpu) != PT_ANY_CPU) return 0;

  __u64 id = primary_id(event);
  const __u32* found = bpf_map_lookup_elem(&event_ids, &id);
  if (!found) return 0;

  __u64 index = *found;
  barrier_var(index);
  if (index >= config.events) return 0;
  struct pt_member* member = &search->thread->members[index];
  member->address = (__u64)event;
  member->id = id;
  return 0;
}

static __always_inline struct perf_event_context* perf_context_of(struct task_struct* task) {
  if (!bpf_core_field_exists(task->perf_event_ctxp)) return NULL;
  return FIELD(task, perf_event_ctxp);
}

/*
 * Makes sure that the thread's members are its live events. They stay in place as long as the
 * context does: the kernel does not swap contexts that hold an inherited PERF_SAMPLE_READ event.
 */
static __always_inline bool find_members(struct pt_thread* thread, struct task_struct* task) {
  struct perf_event_context* context = perf_context_of(task);
  if (!context) thread->perf_context = 0;
  if (!context) return false;
  if ((__u64)context == thread->perf_context) return true;

  struct list_head* head =
      (void*)context + bpf_core_field_offset(struct perf_event_context, event_list);
  struct search search = {.thread = thread, .head = head, .node = head};
  for (__u32 event = 0; event < config.events; event++) thread->members[event].address = 0;
  bpf_loop(PT_MAX_THREAD_EVENTS, visit_event, &search, 0);
  thread->perf_context = (__u64)context;
  return true;
}

static __always_inline struct pt_series_key series_key(const struct pt_thread* thread,
                                                       __u32 event) {
  return (struct pt_series_key){
      .id = thread->members[event].id,
      .tid = thread->series_tid,
      .serial = (__u32)thread->label.serial,
  };
}

/*
 * The kernel brings an event's times up to date only when its state changes. Off the PMU its
 * running time is therefore current, and on the PMU its waiting time is.
 */
static __always_inline __u64 running_time(struct perf_event* copy, int state, __u64 enabled_ns) {
  __u64 running_ns = FIELD(copy, total_time_running);
  if (state == PERF_EVENT_STATE_INACTIVE) return running_ns;
  return enabled_ns - (FIELD(copy, total_time_enabled) - running_ns);
}

/*
 * Only for software events, whose `count` is current without a call into their PMU. `delta` stays
 * as it is if the thread has no copy.
 */
static __always_inline bool advance_series(struct pt_thread* thread, __u32 event, __u64 due,
                                           __u64 elapsed_ns, struct pt_reading* delta) {
  struct perf_event* copy = (struct perf_event*)thread->members[event].address;
  if (!copy) return true;

  struct pt_series_key key = series_key(thread, event);
  struct pt_reading* last = find_or_add(&series, &key);
  if (!last) {
    *delta = (struct pt_reading){};
    return false;
  }

  struct pt_reading now = {.count = read_word(&copy->count),
                           .enabled_ns = last->enabled_ns + elapsed_ns};
  int state = FIELD(copy, state);
  if (state == PERF_EVENT_STATE_ACTIVE) now.count += due;
  now.running_ns =
      has(config.multiplexed, event) ? running_time(copy, state, now.enabled_ns) : now.enabled_ns;
  advance(last, &now, delta);
  /* A copy that was being made while its parent was enabled stays off. */
  return state > PERF_EVENT_STATE_OFF || !groups_enabled;
}

static __always_inline void end_series(const struct pt_thread* thread) {
  for (__u32 event = 0; event < config.events; event++) {
    if (!has(config.inherited, event)) continue;
    struct pt_series_key key = series_key(thread, event);
    bpf_map_delete_elem(&series, &key);
  }
}
