/* The layout of everything that the BPF programs and userspace share. Plain C. */
#ifndef PERFTALLY_ABI_H
#define PERFTALLY_ABI_H

#include <linux/types.h>

#ifdef __cplusplus
#define PT_ASSERT_SIZE(type, size) static_assert(sizeof(type) == (size))
#else
#define PT_ASSERT_SIZE(type, size) _Static_assert(sizeof(type) == (size), #type)
#endif

enum {
  PT_MAX_EVENTS = 64, /* a set of events is one 64-bit mask */
  /* How many events of all perf users one thread may carry before ours are out of reach. */
  PT_MAX_THREAD_EVENTS = 4096,
  PT_COMM_SIZE = 16,
  PT_TID_LIMIT = 4 * 1024 * 1024, /* the kernel's PID_MAX_LIMIT */
  PT_ANY_CPU = -1,
  /*
   * Every sum is kept in two banks, and each CPU adds to one of them. A snapshot moves all CPUs to
   * the other bank and then reads the one at rest, so its rows and totals cover the same counts.
   */
  PT_BANKS = 2,
  /* With its NUL. An entry of the map of cgroups then just fits an allocation of 1 KiB. */
  PT_CGROUP_PATH_SIZE = 944,
  /* So many removed cgroups in the map wake the reader. */
  PT_CROWDED_CGROUPS = 64,
  /* Added to an event's index in the map of ids: it samples only tasks without events of their own.
   */
  PT_SETUID_SAMPLER = PT_MAX_EVENTS,
};

/* Fixed before loading, so the verifier removes the code that a run does not need. */
struct pt_config {
  __u32 events;
  __u32 cpus; /* possible CPUs */
  __u32 ring_wakeup_bytes;
  __u32 crowded_buckets; /* so many in a bank of weights wake the reader */
  __u8 all_tasks;        /* every task is a target */
  __u8 follow_children;  /* what a target starts is a target */
  __u8 per_thread;       /* rows are kept for each thread; otherwise for each CPU alone */
  __u8 by_cpu;
  __u8 by_comm;
  __u8 pass_samples;   /* the samples that are counted also go to their ring */
  __u8 root_namespace; /* the reader is known to see the kernel's own pids */
  __u8 clock;          /* an event that counts nanoseconds on every CPU, or PT_MAX_EVENTS */
  __u8 has_times_helper;
  __u8 weight_layout;
  __u8 stack_frames; /* the most that are kept of a sample; 0 for no stacks */
  __u8 sampling;
  __u32 crowded_stacks; /* as crowded_buckets */
  /* Sets of events. */
  __u64 inherited;       /* read from the thread's own events, if it has them */
  __u64 multiplexed;     /* may be off the PMU for a part of the time */
  __u64 in_place;        /* have per-CPU counters whose `count` field is always current */
  __u64 switches;        /* count context switches */
  __u64 hooked;          /* of those, the ones that have no counter but the switch hook */
  __u64 cgroup_switches; /* count switches between cgroups */
  __u64 weighed;
  __u64 loads_only; /* of those, the ones that also sample other instructions */
  __u64 lack_var3;  /* and the ones whose driver leaves that field unset */
  /* For each sampling event, the others that its samples read. */
  __u64 sampled_with[PT_MAX_EVENTS];
  /* For each weighed event, how many others come before it. */
  __u8 weight_rank[PT_MAX_EVENTS];
  /* A stack gets what these counted since the thread's last sample. Of others it gets a period. */
  __u64 stacks_take_gains;
  __u8 by_cgroup;
  __u8 in_cgroups;    /* of all tasks, only those in some cgroups are targets */
  __u8 watches_execs; /* the targets' samplers are inherited, so a setuid program loses them */
};
PT_ASSERT_SIZE(struct pt_config, 696);

/* Running totals of one event. */
struct pt_tally {
  __u64 count;
  __u64 enabled_ns;
  __u64 running_ns;
  __u64 samples;
};
PT_ASSERT_SIZE(struct pt_tally, 32);

struct pt_banks {
  struct pt_tally bank[PT_BANKS];
};

/* A counter as it was last read. */
struct pt_reading {
  __u64 count;
  __u64 enabled_ns;
  __u64 running_ns;
};
PT_ASSERT_SIZE(struct pt_reading, 24);

/* Names one thread's copy of one inherited event. Its value is a pt_reading. */
struct pt_series_key {
  __u64 id;     /* of the parent event */
  __u32 tid;    /* in the root namespace, as it was when the thread was first seen */
  __u32 serial; /* tells apart the threads that use one tid */
};
PT_ASSERT_SIZE(struct pt_series_key, 16);

/* The value under this key is one pt_banks for each event. */
struct pt_row_key {
  __u64 serial;     /* 0 unless rows are per thread */
  __u32 name_index; /* how often the thread changed a name or cgroup that rows are by */
  __s32 cpu;
};
PT_ASSERT_SIZE(struct pt_row_key, 16);

union pt_comm {
  char text[PT_COMM_SIZE];
  __u64 words[PT_COMM_SIZE / 8];
};

/* Who a thread is. Ids are those of the reader's pid namespace, and 0 outside it. */
struct pt_label {
  __u64 serial; /* unique in a run */
  __u64 process_birth_ns;
  __s32 pid;
  __s32 tid;
  __u32 name_index;
  __u32 padding;
  union pt_comm comm;
  union pt_comm process_comm;
  __u64 cgroup; /* its id, if rows are by cgroup */
};
PT_ASSERT_SIZE(struct pt_label, 72);

/* In the whole cgroup v2 hierarchy, and then zeroes. That of the root is empty. */
struct pt_cgroup_path {
  char text[PT_CGROUP_PATH_SIZE];
};

/* A cgroup in which a task has run. The key is its id. */
struct pt_cgroup {
  struct pt_cgroup_path path;
  __u32 length; /* without the NUL; a path that reaches the end of its room may be cut */
  __u8 is_target;
  __u8 is_removed;
};
PT_ASSERT_SIZE(struct pt_cgroup, PT_CGROUP_PATH_SIZE + 8);

/* What a thread keeps for each event. */
struct pt_member {
  __u64 address; /* these two are of its copy of an inherited event */
  __u64 id;
  __u64 unsampled; /* the count that no stack has taken yet */
};

/* A live thread. The map's values end after the last member in use. */
struct pt_thread {
  struct pt_label label;
  __u64 moved;        /* events that counted since their last sample */
  __u64 perf_context; /* where the members were found */
  __u32 series_tid;   /* these two are of the root namespace */
  __u32 current_tid;
  __u64 memory_version; /* when `mappings` was taken */
  __u64 mappings;
  struct pt_member members[PT_MAX_EVENTS];
};
PT_ASSERT_SIZE(struct pt_thread, 112 + 24 * PT_MAX_EVENTS);

/*
 * A row that has left the map, as the ring carries it. One pt_banks for each event follows. A
 * shorter record only wakes the reader.
 */
struct pt_closed_row {
  struct pt_row_key key;
  struct pt_label label;
};
PT_ASSERT_SIZE(struct pt_closed_row, 88);

struct pt_losses {
  __u64 threads;   /* found no room in a map */
  __u64 records;   /* closed rows that found no room in the ring */
  __u64 reads;     /* of counters, that failed */
  __u64 throttles; /* times that the kernel stopped a sampling event */
  __u64 weights;   /* that are missing from a row's histogram */
  __u64 stacks;    /* samples whose stack found no room */
};

/* The state of one CPU. */
struct pt_cpu {
  __u32 busy; /* a program is between enter() and leave() */
  __u32 counting;
  __u32 snapshots;  /* its lowest bit is the bank in use */
  __u32 on_target;  /* the counters now count for a target */
  __u64 running;    /* the address of the task whose turn it is */
  __u64 since_ns;   /* when the counters were last read */
  __u64 elapsed_ns; /* between that and the time before */
  __u64 moved;      /* stands in for pt_thread.moved where there is no thread */
  __u64 switches;   /* away from a target */
  __u64 turns;      /* of targets, that a switch or an exit has ended */
  __u64 cgroup;     /* that the task was in when its turn began, as in pt_label */
  struct pt_losses losses;
  __u64 count_fields[PT_MAX_EVENTS]; /* the addresses, for the events that are read in place */
  struct pt_reading last[PT_MAX_EVENTS];
  struct pt_reading gains[PT_MAX_EVENTS]; /* on their way to a row and to the totals */
  struct pt_banks totals[PT_MAX_EVENTS];  /* kept apart from the rows, and never full */
};
PT_ASSERT_SIZE(struct pt_cpu, 120 + 120 * PT_MAX_EVENTS);

/* Where a CPU's counter of an event is in the array. After its last event comes its pinned clock.
 */
static inline __u32 pt_counter_slot(__u32 events, __u32 cpu, __u32 event) {
  return cpu * (events + 1) + event;
}

/* What userspace asks of the control program, on one CPU at a time. */
enum pt_request {
  PT_LEARN_NAMESPACE, /* take the caller's pid and cgroup namespaces as the reader's */
  PT_START,           /* with counters that are new */
  PT_SNAPSHOT,        /* charge the running task, then take the argument as pt_cpu.snapshots */
  PT_STOP,
  PT_LEARN_RING, /* see learn_ring() */
  PT_FLUSH,      /* only charge the running task, and begin its turn anew */
};

/*
 * No helpers have these numbers. The loader makes each a call of a kernel function, or leaves it
 * out. To resolve an extern, libbpf would parse all the kernel's types.
 */
enum pt_call { PT_CALL_PREEMPT_DISABLE = 0x7074000, PT_CALL_PREEMPT_ENABLE, PT_CALL_RDONLY_CAST };

enum pt_reply { PT_DONE, PT_BUSY };

/* What the exit hook saw of the probe thread's events. */
enum pt_exit_probe { PT_EXIT_UNSEEN, PT_EXIT_WITH_EVENTS, PT_EXIT_WITHOUT_EVENTS };

#endif
