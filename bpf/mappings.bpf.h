/*
 * Tells when a process may have mapped other code at the addresses of a stack.
 *
 * The kernel writes a record of each such mapping, and of each exec, to one of the rings that
 * userspace reads. So the sum of those rings' write positions changes no later than the code does.
 */
#pragma once

#include "perftally/stacks.h"
#include "state.bpf.h"

/* The address of each ring's write position. Userspace sizes it. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, __u64);
} ring_heads SEC(".maps");

__u32 rings_known;

/*
 * A JIT compiler replaces code without mapping anything. So userspace counts up a process's number
 * here each time that it looks at its perf map, and an entry holds only the samples between two
 * looks. Like the rings' positions the number only grows, so their sum changes whenever one does.
 */
__u32 code_generations[PT_CODE_GENERATIONS];

static __always_inline __u64 code_generation(const struct pt_thread* thread) {
  return code_generations[(__u32)thread->label.pid % PT_CODE_GENERATIONS];
}

/* Userspace has put the ring's event after the last CPU's counters. */
static __always_inline void learn_ring(void) {
  struct perf_event* owner = event_in(pt_counter_slot(config.events, config.cpus, 0));
  __u32 index = rings_known;
  __u64* head = bpf_map_lookup_elem(&ring_heads, &index);
  if (!head) return;
  *head = (__u64)FIELD(owner, rb) + bpf_core_field_offset(struct perf_buffer, head);
  rings_known = index + 1;
}

static long add_ring_position(__u32 index, __u64* sum) {
  const __u64* head = bpf_map_lookup_elem(&ring_heads, &index);
  if (head) *sum += read_word((void*)*head);
  return 0;
}

/* Changes with each mapping of any kind, and each exec. 0 if the kernel keeps no such count. */
static __always_inline __u64 memory_version(struct task_struct* task) {
  void* memory = FIELD(task, mm);

  if (bpf_core_field_exists(struct mm_struct, mm_lock_seq))
    memory += bpf_core_field_offset(struct mm_struct, mm_lock_seq);
  else if (bpf_core_field_exists(struct mm_struct___before_6_14, mm_lock_seq))
    memory += bpf_core_field_offset(struct mm_struct___before_6_14, mm_lock_seq);
  else
    return 0;
  return (task->self_exec_id + 1) << 32 | read_number(memory, sizeof(__u32));
}

/* A process that maps nothing keeps its mark, and so its entries, whatever others map. */
static __always_inline __u64 mappings_mark(struct pt_thread* thread, struct task_struct* task) {
  __u64 version = memory_version(task);
  if (version == 0 || version != thread->memory_version) {
    __u64 sum = 0;
    bpf_loop(rings_known, add_ring_position, &sum, 0);
    thread->memory_version = version;
    thread->mappings = sum;
  }
  return thread->mappings;
}
