/* How BPF keeps the stacks of samples. Plain C. */
#ifndef PERFTALLY_STACKS_H
#define PERFTALLY_STACKS_H

#include "perftally/weights.h"

enum {
  /* In the kernel and in user mode together. The kernel gives each half 127 by default. */
  PT_MAX_FRAMES = 160,
  /* Most stacks are no deeper, and go to a map whose keys are quicker to hash. */
  PT_SHORT_FRAMES = 32,
  /* For the sampled place alone, which may follow a PERF_CONTEXT_ mark. */
  PT_LEAF_FRAMES = 2,
  /* Processes share them, by their pids. See code_generation(). */
  PT_CODE_GENERATIONS = 4096,
};

/* The whole stack is the key, and not its hash, so two stacks never share an entry. */
struct pt_stack_key {
  struct pt_row_key row;
  /* Differs if the process may have had other code in between. See mappings.bpf.h. */
  __u64 mappings;
  __u8 bank;
  __u8 event; /* that was sampled */
  __u8 kernel_frames;
  __u8 is_weighed;
  __u8 level;
  __u8 buckets[PT_WEIGHT_FIELDS];
  /* Innermost first, and then zeroes. */
  __u64 frames[PT_MAX_FRAMES];
};
PT_ASSERT_SIZE(struct pt_stack_key, 32 + 8 * PT_MAX_FRAMES);

struct pt_share {
  __u64 count;
  __u64 samples;
};

/* The maps' values end after the last event in use. */
struct pt_stack {
  struct pt_label label;
  __u64 first_ns; /* its addresses mean what was mapped at this time */
  __u64 last_ns;
  struct pt_weight_sum weights[PT_WEIGHT_FIELDS];
  struct pt_share shares[PT_MAX_EVENTS];
};
PT_ASSERT_SIZE(struct pt_stack, 184 + 16 * PT_MAX_EVENTS);

#endif
