/* How the hooks tell userspace that targets take very short turns on a CPU. Plain C. */
#ifndef PERFTALLY_PACE_H
#define PERFTALLY_PACE_H

#include "perftally/abi.h"

enum { PT_TURNS_IN_LAP = 128 };

struct pt_pace {
  __u64 lap_began_ns;
  __u64 is_hurried; /* set by the hooks, and cleared by userspace */
};
PT_ASSERT_SIZE(struct pt_pace, 16);

#endif
