/*
 * Adds up counts by stack, in two steps: capture_stack() unwinds the current task, and
 * add_to_stack() adds a value to that stack's entry. Neither needs a perf sample, and a caller that
 * learns its value later can keep a copy of the captured stack.
 *
 * The key of an entry holds the row, the event and all addresses. StackReader moves the entries to
 * userspace at each snapshot, and whenever a bank passes its watermark.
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

/*
 * Samples share an entry only if their weights fall into the same histogram buckets. So the entries
 * of one stack together form its histograms.
 */
static __always_inline void set_weight(struct pt_stack_key* key, const struct weight* weight) {
  key->has_weight = weight->is_set;
  key->level = weight->level;
  for (__u32 field = 0; field < pt_field_count(config.weight_layout); field++)
    key->buckets[field] = (__u8)pt_bucket_of(weight_in(weight, field));
}

/*
 * The result is valid until the next call on this CPU, so the caller must be between enter() and
 * leave(). `context` is the calling program's, of any type that bpf_get_stack() accepts.
 */
static __noinline struct captured_stack* capture_stack(void* context,
                                                       const struct stack_source* source) {
  __u32 zero = 0;
  struct stack_scratch* scratch = bpf_map_lookup_elem(&stack_scratches, &zero);
  if (!scratch) return NULL;

  struct captured_stack* stack = &scratch->stack;
  unwind(context, source, scratch);
  stack->key.mmap_generation = 0;
  /* Kernel frames do not depend on the process's mappings. */
  if (frame_count(&stack->key) > stack->key.segments[0].length)
    stack->key.mmap_generation =
        get_mmap_generation(source->thread, source->task) + code_generation(source->thread);
  stack->time_ns = bpf_ktime_get_ns();
  return stack;
}

/* What one sample of one event adds to a stack. */
struct stack_value {
  __u64 event;
  __u64 count;
  const struct weight* weight;
};

/*
 * Adds the value to the stack's entry in the active bank. Returns the entry, or NULL if the map is
 * full. An entry belongs to one thread, so only one CPU writes it at a time.
 */
static __noinline struct pt_stack* add_to_stack(struct pt_cpu* cpu, const struct pt_thread* thread,
                                                struct captured_stack* stack,
                                                const struct stack_value* value) {
  struct pt_stack_key* key = &stack->key;
  key->row = row_key(&thread->label, bpf_get_smp_processor_id());
  key->bank = cpu->snapshots & 1;
  key->event = (__u8)value->event;
  if (config.keeps_weights) set_weight(key, value->weight);

  struct pt_stack* entry = frame_count(key) <= PT_SHORT_FRAMES ? find_or_add(&short_stacks, key)
                                                               : find_or_add(&deep_stacks, key);
  if (!entry) {
    cpu->losses.stacks++;
    return NULL;
  }
  entry->last_ns = stack->time_ns;
  if (entry->first_ns == 0) {
    entry->first_ns = stack->time_ns;
    count_new_entry(&stacks_in_bank[cpu->snapshots & 1], config.stacks_watermark);
  }
  entry->label = thread->label;

  __u64 event = value->event;
  barrier_var(event);
  if (event < config.events) {
    entry->shares[event].count += value->count;
    entry->shares[event].samples++;
  }
  if (config.keeps_weights && value->weight->is_set)
    for (__u32 field = 0; field < pt_field_count(config.weight_layout); field++)
      add_weight(&entry->weights[field], weight_in(value->weight, field));
  return entry;
}
