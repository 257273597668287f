/* The layout of the BPF maps that add up samples by stack. StackReader reads them. Plain C. */
#ifndef PERFTALLY_STACKS_H
#define PERFTALLY_STACKS_H

#include "perftally/weights.h"

enum {
  /* Kernel and user frames together. By default the kernel limits each kind to 127. */
  PT_MAX_FRAMES = 160,
  /*
   * Most stacks have at most this many frames. They go to the short_stacks map, whose shorter keys
   * are quicker to hash.
   */
  PT_SHORT_FRAMES = 32,
  /* Enough for the sampled address alone, which may follow a PERF_CONTEXT_ marker. */
  PT_LEAF_FRAMES = 2,
  /* The most segments that a stack has: one for each pt_frame_kind. */
  PT_MAX_SEGMENTS = 2,
  /* The number of JIT generation counters, indexed by pid modulo this. See mappings.bpf.h. */
  PT_CODE_GENERATIONS = 4096,
};

/* Says what the frames of a segment mean. Userspace has the same kinds in FrameKind. */
enum pt_frame_kind { PT_KERNEL_FRAMES, PT_USER_FRAMES };

/* Consecutive frames of one kind. */
struct pt_segment {
  __u16 kind;
  __u16 length; /* may be 0 */
};

/* The whole stack is the key, and not its hash, so two stacks never share an entry. */
struct pt_stack_key {
  struct pt_row_key row;
  /* Changes whenever the process may have mapped other code. See mappings.bpf.h. */
  __u64 mmap_generation;
  __u8 bank;
  __u8 event; /* the index of the sampled event */
  __u8 has_weight;
  __u8 level;
  __u8 buckets[PT_WEIGHT_FIELDS];
  __u8 padding;
  struct pt_segment segments[PT_MAX_SEGMENTS]; /* innermost first */
  /* The frames of all segments in order, and then zeroes. */
  __u64 frames[PT_MAX_FRAMES];
};
PT_ASSERT_SIZE(struct pt_stack_key, 32 + 4 * PT_MAX_SEGMENTS + 8 * PT_MAX_FRAMES);

/* The part of one event's count and samples that is attributed to a stack. */
struct pt_share {
  __u64 count;
  __u64 samples;
};

/* The value of a stack's entry. In the maps, `shares` ends after the run's last event. */
struct pt_stack {
  struct pt_label label;
  __u64 first_ns; /* the addresses are resolved with the mappings of this time */
  __u64 last_ns;
  struct pt_weight_sum weights[PT_WEIGHT_FIELDS];
  struct pt_share shares[PT_MAX_EVENTS];
};
PT_ASSERT_SIZE(struct pt_stack, 184 + 16 * PT_MAX_EVENTS);

#endif
