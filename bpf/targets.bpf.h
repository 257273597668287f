/* Decides which tasks are targets, and translates their tids to the reader's pid namespace. */
#pragma once

#include "state.bpf.h"

static __always_inline struct upid* upid_at(struct pid* pid, __u32 level) {
  return (void*)pid + bpf_core_field_offset(struct pid, numbers) +
         (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline void save_pid_namespace(struct task_struct* reader) {
  struct pid* pid = FIELD(reader, thread_pid);
  __u32 level = FIELD(pid, level);
  struct upid* upid = upid_at(pid, level);

  namespace_level = level;
  namespace_address = (__u64)FIELD(upid, ns);
}

static __noinline int tid_in_namespace(struct task_struct* task) {
  __u32 level = namespace_level;
  struct pid* pid = FIELD(task, thread_pid);
  if (FIELD(pid, level) < level) return 0;
  struct upid* upid = upid_at(pid, level);
  return (__u64)FIELD(upid, ns) == namespace_address ? FIELD(upid, nr) : 0;
}

/* Returns the tid in the reader's pid namespace, or 0 for a task outside it. */
static __always_inline int visible_tid(struct task_struct* task) {
  return config.root_namespace ? FIELD(task, pid) : tid_in_namespace(task);
}

static __always_inline bool tid_in(void* bitmap, int tid) {
  __u32 index = (__u32)tid / 64;
  const __u64* word = bpf_map_lookup_elem(bitmap, &index);
  return word && has(*word, (__u32)tid % 64);
}

/* Tid 0 stands for the idle tasks and all invisible tasks, so its bit is never set. */
static __always_inline void put_tid(void* bitmap, int tid, bool present) {
  __u32 index = (__u32)tid / 64;
  __u64* word = bpf_map_lookup_elem(bitmap, &index);
  if (!word || tid == 0) return;

  __u64 bit = 1ULL << ((__u32)tid % 64);
  if (present)
    __sync_fetch_and_or(word, bit);
  else if (*word & bit)
    __sync_fetch_and_and(word, ~bit);
}

/* The bit is set or cleared for every new task, so a reused tid never keeps an old value. */
static __always_inline void set_target(struct task_struct* task, bool target) {
  put_tid(&targets, visible_tid(task), target);
}

static __always_inline struct pt_thread* find_thread(struct task_struct* task) {
  __u64 address = (__u64)task;
  return bpf_map_lookup_elem(&threads, &address);
}

static __always_inline bool is_target(struct task_struct* task) {
  if (config.all_tasks) return true;

  int tid = visible_tid(task);
  if (!tid_in(&targets, tid)) return false;

  /*
   * pt_exit ends a target by removing its thread entry. It leaves the bit set, because a thread
   * that calls exec takes over the tid of its dead leader.
   */
  __u32 flags = FIELD(task, flags);
  if (flags & PF_EXITING) return find_thread(task) != NULL;
  return tid != launched_tid || !(flags & PF_FORKNOEXEC);
}
