/* The map layouts that uncore.bpf.c shares with user/loader and user/engine/uncore. Plain C. */
#ifndef PERFTALLY_UNCORE_H
#define PERFTALLY_UNCORE_H

#include "perftally/abi.h"

struct pt_uncore_config {
  __u32 uncore_counters;
  __u32 has_times_helper;
};
PT_ASSERT_SIZE(struct pt_uncore_config, 8);

/* The key of the die_sums map. Its value is a pt_reading: the running sum of the die's counters. */
struct pt_die_key {
  __u32 event;
  __s32 socket;
  __s32 die;
  __u32 padding;
};
PT_ASSERT_SIZE(struct pt_die_key, 16);

/*
 * One event of one uncore PMU instance (Intel calls that a box), as one CPU reads it. A .per-pkg
 * counter may be open on several CPUs of a die, each of which then has a view of the same counter.
 */
struct pt_uncore_counter {
  struct pt_die_key key;
  __u32 cpu;
  __u8 is_gauge;     /* a .snapshot event, whose value is not a running count */
  __u8 is_shared;    /* adjacent entries are other CPUs' views of the same counter */
  __u8 is_last_view; /* the last of those views */
  __u8 padding;
  struct pt_reading last;
  struct pt_reading pending; /* read, and not yet in any sum */
  struct pt_reading sum;
};
PT_ASSERT_SIZE(struct pt_uncore_counter, 96);

enum pt_uncore_request {
  PT_READ_COUNTERS,  /* read the counters of the CPU on which the program runs */
  PT_RESOLVE_SHARED, /* choose one view of each shared counter, after all CPUs have read */
};

/* Of the views of a shared counter, the first is used unless a later one ran clearly longer. */
static inline int pt_ran_longer(__u64 running_ns, __u64 first_running_ns) {
  return running_ns > first_running_ns + first_running_ns / 8;
}

#endif
