/*
 * How the BPF programs report to KeepaliveTimer that targets switch very often on a CPU. They
 * measure how long a window of PT_SLICES_PER_WINDOW time slices takes. Plain C.
 */
#ifndef PERFTALLY_PACE_H
#define PERFTALLY_PACE_H

#include "perftally/abi.h"

enum { PT_TURNS_IN_LAP = 128 };

struct pt_pace {
  __u64 lap_began_ns;
  __u64 is_hurried; /* set by the BPF programs, and cleared by userspace */
};
PT_ASSERT_SIZE(struct pt_pace, 16);

#endif
