/*
 * Computes a number that changes whenever a process may have mapped different code. It is part of a
 * stack's key, so that all samples in one entry can be symbolized with the same mappings.
 *
 * The kernel writes a side-band record for each executable mapping and each exec to one of the perf
 * ring buffers of SidebandReader. So the sum of their write positions changes no later than the
 * code does.
 */
#pragma once

#include "perftally/stacks.h"
#include "state.bpf.h"

/* The kernel address of each side-band ring buffer's write position. Userspace sizes it. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, __u64);
} ring_heads SEC(".maps");

__u32 sideband_ring_count;

/*
 * A JIT compiler replaces code without mapping anything. So userspace increments a process's
 * counter here each time that it polls the process's perf map, and an entry then holds only the
 * samples between two polls. These counters and the write positions only grow, so their sum changes
 * whenever one of them does.
 */
__u32 code_generations[PT_CODE_GENERATIONS];

static __always_inline __u64 code_generation(const struct pt_thread* thread) {
  return code_generations[(__u32)thread->label.pid % PT_CODE_GENERATIONS];
}

/* Registers the ring buffer of the event that userspace has put in the last slot of `counters`. */
static __always_inline void add_sideband_ring(void) {
  struct perf_event* owner = event_in(pt_counter_slot(config.events, config.cpus, 0));
  __u32 index = sideband_ring_count;
  __u64* head = bpf_map_lookup_elem(&ring_heads, &index);
  if (!head) return;
  *head = (__u64)FIELD(owner, rb) + bpf_core_field_offset(struct perf_buffer, head);
  sideband_ring_count = index + 1;
}

static long add_ring_position(__u32 index, __u64* sum) {
  const __u64* head = bpf_map_lookup_elem(&ring_heads, &index);
  if (head) *sum += read_word((void*)*head);
  return 0;
}

/* Returns a value that changes with every mmap and exec, or 0 if the kernel has no such counter. */
static __always_inline __u64 mm_version(struct task_struct* task) {
  void* memory = FIELD(task, mm);

  if (bpf_core_field_exists(struct mm_struct, mm_lock_seq))
    memory += bpf_core_field_offset(struct mm_struct, mm_lock_seq);
  else if (bpf_core_field_exists(struct mm_struct___before_6_14, mm_lock_seq))
    memory += bpf_core_field_offset(struct mm_struct___before_6_14, mm_lock_seq);
  else
    return 0;
  return (task->self_exec_id + 1) << 32 | read_number(memory, sizeof(__u32));
}

/*
 * Returns the sum of the write positions. It is recomputed only if the thread's own address space
 * has changed. So a process that maps nothing keeps its stack entries, whatever other processes
 * map. Before Linux 6.4, BPF cannot tell whether an address space has changed, so each sample reads
 * one word for each CPU, and any side-band record splits the entries.
 */
static __always_inline __u64 get_mmap_generation(struct pt_thread* thread,
                                                 struct task_struct* task) {
  __u64 version = mm_version(task);
  if (version == 0 || version != thread->mm_version) {
    __u64 sum = 0;
    bpf_loop(sideband_ring_count, add_ring_position, &sum, 0);
    thread->mm_version = version;
    thread->mmap_generation = sum;
  }
  return thread->mmap_generation;
}
