/*
 * The weights and data sources of sampled loads. /proc/lab_pmu has a line for each load that was
 * sampled: the thread's id and name, the three weights, and the memory level.
 */
#include <linux/prandom.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

#include "lab.h"

enum { MOST_LOADS = 200000 };

struct level {
  const char* name;
  u64 source;
  u32 least_cycles;
};

struct load {
  pid_t tid;
  char comm[TASK_COMM_LEN];
  u16 ins_lat;
  u16 var3;
  u64 weight;
  const struct level* level;
};

/* Drivers name a level by number, by the older bits, or by both. */
static const struct level levels[] = {
    {"L1", PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1), 4},
    {"L2", PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L2), 14},
    {"L3", PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVLNUM, L3), 50},
    {"RAM", PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM), 200},
    {"remote RAM", PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE),
     500},
};

static struct load* loads;
static unsigned int load_count;
static struct rnd_state dice;
static DEFINE_RAW_SPINLOCK(lock);

static u32 roll(u32 sides) {
  return prandom_u32_state(&dice) % sides;
}

void lab_emit_load(struct perf_event* event, u64 threshold, bool has_var3,
                   struct perf_sample_data* data) {
  u64 wanted = event->attr.sample_type;
  struct load load = {.tid = current->pid};

  if (!(wanted & PERF_SAMPLE_WEIGHT_TYPE)) return;
  strscpy(load.comm, current->comm, sizeof(load.comm));
  raw_spin_lock(&lock);
  load.level = &levels[roll(ARRAY_SIZE(levels))];
  load.weight = threshold + load.level->least_cycles + roll(2 * load.level->least_cycles);
  if (wanted & PERF_SAMPLE_WEIGHT_STRUCT) {
    load.ins_lat = load.weight + roll(60000);
    load.var3 = has_var3 ? roll(20) : 0;
  }
  /* Now and then, a weight that needs all the bits of its field. */
  if (roll(400) == 0) load.weight += wanted & PERF_SAMPLE_WEIGHT ? 5ULL << 32 : 1U << 31;
  if (!WARN_ON_ONCE(load_count == MOST_LOADS)) loads[load_count++] = load;
  raw_spin_unlock(&lock);

  data->weight.full = load.weight | (u64)load.ins_lat << 32 | (u64)load.var3 << 48;
  data->sample_flags |= PERF_SAMPLE_WEIGHT_TYPE;
  if (wanted & PERF_SAMPLE_DATA_SRC) {
    data->data_src.val = PERF_MEM_S(OP, LOAD) | load.level->source;
    data->sample_flags |= PERF_SAMPLE_DATA_SRC;
  }
  if (wanted & PERF_SAMPLE_ADDR) {
    data->addr = PAGE_SIZE * load.weight;
    data->sample_flags |= PERF_SAMPLE_ADDR;
  }
}

static int show_loads(struct seq_file* file, void* unused) {
  const struct load* load;

  for (load = loads; load < loads + load_count; load++)
    seq_printf(file, "%d %s %llu %u %u %s\n", load->tid, load->comm, load->weight, load->ins_lat,
               load->var3, load->level->name);
  return 0;
}

int lab_memory_init(void) {
  prandom_seed_state(&dice, 1);
  loads = vmalloc(MOST_LOADS * sizeof(*loads));
  if (loads && proc_create_single("lab_pmu", 0444, NULL, show_loads)) return 0;
  vfree(loads);
  return -ENOMEM;
}

void lab_memory_exit(void) {
  remove_proc_entry("lab_pmu", NULL);
  vfree(loads);
}
