/*
 * Adds up samples by stack, for pt_sample. The key of an entry holds the row, the event and all
 * addresses. StackReader moves the entries to userspace at each snapshot, and whenever a bank
 * passes its watermark.
 */
#pragma once

#include "frames.bpf.h"
#include "mappings.bpf.h"
#include "weights.bpf.h"

/* The number of entries in each bank. Userspace resets it when it empties the bank. */
__u32 stacks_in_bank[PT_BANKS];

/* Userspace sizes both maps, and their values. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(key_size, sizeof(struct pt_stack_key) - sizeof(__u64) * (PT_MAX_FRAMES - PT_SHORT_FRAMES));
  __uint(value_size, sizeof(struct pt_stack));
} short_stacks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(key_size, sizeof(struct pt_stack_key));
  __uint(value_size, sizeof(struct pt_stack));
} deep_stacks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct stack_scratch);
} stack_scratches SEC(".maps");

static __always_inline __u64 weight_in(const struct weight* weight, __u32 field) {
  return pt_weight_field(weight->word, config.weight_layout, field);
}

/* Samples share an entry only if their weights share buckets, so each stack has histograms. */
static __always_inline void set_weight(struct pt_stack_key* key, const struct weight* weight) {
  key->is_weighed = weight->is_set;
  key->level = weight->level;
  for (__u32 field = 0; field < pt_field_count(config.weight_layout); field++)
    key->buckets[field] = (__u8)pt_bucket_of(weight_in(weight, field));
}

struct stack_sample {
  struct pt_cpu* cpu;
  struct pt_thread* thread;
  struct task_struct* task;
  const struct weight* weight;
  __u64 sampled; /* the events that have a sample now */
  __u32 leader;
};

/* Unwinds the stack and returns its entry, or NULL if the map is full. */
static __noinline struct pt_stack* entry_for(void* context, const struct stack_sample* sample) {
  __u32 zero = 0;
  struct stack_scratch* scratch = bpf_map_lookup_elem(&stack_scratches, &zero);
  if (!scratch) return NULL;

  struct pt_stack_key* key = &scratch->key;
  __u64 frames = unwind(context, sample->task, scratch);
  key->row = row_key(&sample->thread->label, bpf_get_smp_processor_id());
  key->mmap_generation = 0;
  if (frames > key->kernel_frames)
    key->mmap_generation =
        get_mmap_generation(sample->thread, sample->task) + code_generation(sample->thread);
  key->bank = sample->cpu->snapshots & 1;
  key->event = (__u8)sample->leader;
  if (config.keeps_weights) set_weight(key, sample->weight);

  if (frames <= PT_SHORT_FRAMES) return find_or_add(&short_stacks, key);
  return find_or_add(&deep_stacks, key);
}

/*
 * Moves the thread's counts since its last sample to the stack. If `stack` is NULL they are
 * dropped, so that they are never attributed to a different stack.
 */
static __noinline void take_unsampled_counts(const struct stack_sample* sample,
                                             struct pt_stack* stack) {
  for (__u32 event = 0; event < config.events; event++) {
    __u64* unsampled = &sample->thread->members[event].unsampled;
    __u64 taken = (sample->sampled & config.stacks_use_deltas) >> event & 1;
    barrier_var(taken);
    __u64 delta = *unsampled & -taken;
    *unsampled -= delta;
    if (!stack) continue;
    barrier_var(stack); /* or the compiler computes the address before the NULL check */
    stack->shares[event].count += delta;
    stack->shares[event].samples += sample->sampled >> event & 1;
  }
}

/* An entry belongs to one thread, so only one CPU writes it at a time. */
static __noinline void add_to_stack(void* context, const struct stack_sample* sample) {
  struct pt_stack* stack = entry_for(context, sample);
  take_unsampled_counts(sample, stack);
  if (!stack) {
    sample->cpu->losses.stacks++;
    return;
  }
  stack->last_ns = bpf_ktime_get_ns();
  if (stack->first_ns == 0) {
    stack->first_ns = stack->last_ns;
    count_new_entry(&stacks_in_bank[sample->cpu->snapshots & 1], config.stacks_watermark);
  }
  stack->label = sample->thread->label;

  __u64 leader = sample->leader;
  barrier_var(leader);
  if (leader < config.events && !has(config.stacks_use_deltas, (__u32)leader)) {
    struct perf_sample_data* data = FIELD((struct bpf_perf_event_data_kern*)context, data);
    stack->shares[leader].count += FIELD(data, period);
  }
  if (!config.keeps_weights || !sample->weight->is_set) return;
  for (__u32 field = 0; field < pt_field_count(config.weight_layout); field++)
    add_weight(&stack->weights[field], weight_in(sample->weight, field));
}
