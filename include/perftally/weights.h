/*
 * Decodes a sample's weight and data source, and lays out the histograms of weights. The BPF
 * programs and userspace both use it, so that they agree. Plain C.
 */
#ifndef PERFTALLY_WEIGHTS_H
#define PERFTALLY_WEIGHTS_H

#include <linux/perf_event.h>

#include "perftally/abi.h"

enum {
  PT_WEIGHT_FIELDS = 3,
  /* With this many, a bucket is at most a quarter as wide as its lowest weight. */
  PT_BUCKETS_PER_OCTAVE = 4,
  PT_BUCKETS = 63 * PT_BUCKETS_PER_OCTAVE,
};

enum pt_weight_layout { PT_NO_WEIGHT, PT_PLAIN_WEIGHT, PT_WEIGHT_STRUCT };

/* The bit fields of the value that pt_memory_level() returns. */
enum {
  PT_LEVEL_NUMBER = 0xf, /* PERF_MEM_LVLNUM_*, or 0 if the sample does not say */
  PT_LEVEL_REMOTE = 0x10,
  PT_LEVEL_MISS = 0x20, /* all that is known is that the data was not there */
};

struct pt_weight_sum {
  __u64 count;
  __u64 sum;
  __u64 min;
  __u64 max;
};
PT_ASSERT_SIZE(struct pt_weight_sum, 32);

/* All weights of one field of one event, on one CPU and in one bank. */
struct pt_histogram {
  struct pt_weight_sum buckets[PT_BUCKETS];
};

/* One bucket of a row's histogram. */
struct pt_bucket_key {
  struct pt_row_key row;
  __u8 bank;
  __u8 event;
  __u8 level;
  __u8 field;
  __u32 bucket;
};
PT_ASSERT_SIZE(struct pt_bucket_key, 24);

/* A bucket has its own copy of the thread's label, because it outlives the thread's map entry. */
struct pt_bucket {
  struct pt_weight_sum weights;
  __u64 periods;
  struct pt_label label;
};
PT_ASSERT_SIZE(struct pt_bucket, 112);

static inline __u32 pt_histogram_index(__u32 event_rank, __u32 field, __u32 bank) {
  return (event_rank * PT_WEIGHT_FIELDS + field) * PT_BANKS + bank;
}

static inline __u32 pt_field_count(__u32 layout) {
  return layout == PT_WEIGHT_STRUCT ? PT_WEIGHT_FIELDS : 1;
}

/*
 * Returns one field of a sample's weight. The kernel lays out perf_sample_weight so that its first
 * field is the low half in either byte order.
 */
static inline __u64 pt_weight_field(__u64 word, __u32 layout, __u32 field) {
  if (layout != PT_WEIGHT_STRUCT) return word;
  return field == 0 ? (__u32)word : (__u16)(word >> (16 + 16 * field));
}

/* Clears var3_w, the third field of perf_sample_weight. */
static inline __u64 pt_without_var3(__u64 word) {
  return word << 16 >> 16;
}

/*
 * Returns the histogram bucket of a weight. It has no branches, because each would double the
 * verifier's work.
 */
static inline __u32 pt_bucket_of(__u64 weight) {
  __u32 shift = 0;
  for (__u32 step = 32; step > 0; step /= 2) {
    __u64 rest = weight >> shift >> step >> 2;
    __u64 negated = -rest;
    __asm__("" : "+r"(negated));
    shift += (__u32)((rest | negated) >> 63) * step;
  }
  return shift * PT_BUCKETS_PER_OCTAVE + (__u32)(weight >> shift);
}

static inline int pt_is_load(__u64 data_source) {
  return (data_source >> PERF_MEM_OP_SHIFT & PERF_MEM_OP_LOAD) != 0;
}

/*
 * Decodes the level for PMU drivers that set only the older PERF_MEM_LVL_ bits. If several are set,
 * the level farthest from the CPU wins.
 */
static inline __u32 pt_level_from_bits(__u64 bits) {
  const __u32 uncached = 8; /* PERF_MEM_LVLNUM_UNC, which Linux 6.1 lacks */
  if (bits & PERF_MEM_LVL_UNC) return uncached;
  if (bits & PERF_MEM_LVL_IO) return PERF_MEM_LVLNUM_IO;
  if (bits & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
    return PT_LEVEL_REMOTE | PERF_MEM_LVLNUM_RAM;
  if (bits & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2))
    return PT_LEVEL_REMOTE | PERF_MEM_LVLNUM_ANY_CACHE;
  if (bits & PERF_MEM_LVL_LOC_RAM) return PERF_MEM_LVLNUM_RAM;
  if (bits & PERF_MEM_LVL_L3) return PERF_MEM_LVLNUM_L3;
  if (bits & PERF_MEM_LVL_L2) return PERF_MEM_LVLNUM_L2;
  if (bits & PERF_MEM_LVL_LFB) return PERF_MEM_LVLNUM_LFB;
  return bits & PERF_MEM_LVL_L1 ? PERF_MEM_LVLNUM_L1 : 0;
}

static inline __u32 pt_memory_level(__u64 data_source) {
  __u64 bits = data_source >> PERF_MEM_LVL_SHIFT;
  __u32 level = (__u32)(data_source >> PERF_MEM_LVLNUM_SHIFT) & PT_LEVEL_NUMBER;

  if (level == 0 || level == PERF_MEM_LVLNUM_NA) level = pt_level_from_bits(bits);
  if (level == 0) return 0;
  if (data_source >> PERF_MEM_REMOTE_SHIFT & 1) level |= PT_LEVEL_REMOTE;
  if ((bits & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == PERF_MEM_LVL_MISS) level |= PT_LEVEL_MISS;
  return level;
}

#endif
