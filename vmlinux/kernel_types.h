/*
 * The kernel types that the BPF programs read, with only the fields in use. It replaces a generated
 * vmlinux.h; CO-RE finds the real offsets at load time.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <linux/types.h>
#include <stdbool.h>

enum {
  PF_EXITING = 0x4,
  PF_FORKNOEXEC = 0x40,
  TASK_DEAD = 0x80,
  CSS_ONLINE = 0x2,
};

enum perf_event_state {
  PERF_EVENT_STATE_OFF = -1,
  PERF_EVENT_STATE_INACTIVE = 0,
  PERF_EVENT_STATE_ACTIVE = 1,
};

enum cgroup_subsys_id { perf_event_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head* next;
};

struct pid_namespace;

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_subsys_state {
  unsigned int flags;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup {
  struct cgroup_subsys_state self;
  int level;
  struct kernfs_node* kn;
  struct cgroup_root* root;
  struct cgroup* ancestors[]; /* from the root to itself */
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
};

struct cgroup_namespace {
  struct css_set* root_cset;
};

struct nsproxy {
  struct cgroup_namespace* cgroup_ns;
};

struct signal_struct {
  int nr_threads;
};

struct perf_event_context {
  struct list_head event_list;
};

struct mm_struct {
  struct {
    unsigned int sequence;
  } mm_lock_seq; /* since Linux 6.4, with CONFIG_PER_VMA_LOCK */
};

struct mm_struct___before_6_14 {
  int mm_lock_seq;
};

struct uprobe_task;

struct task_struct {
  struct mm_struct* mm;
  __u64 self_exec_id;
  unsigned int flags;
  int pid;
  int tgid;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  __u64 start_time;
  char comm[16];
  __u8 on_cpu; /* or the low byte of an int */
  struct signal_struct* signal;
  struct nsproxy* nsproxy;
  struct css_set* cgroups;
  struct uprobe_task* utask;
  struct perf_event_context* perf_event_ctxp; /* an array before Linux 6.2 */
};

struct hw_perf_event {
  __u64 interrupts;
};

struct perf_buffer {
  struct {
    char bytes[8];
  } head; /* local_t */
};

struct perf_event {
  struct {
    __u64 sample_type;
  } attr;
  struct perf_buffer* rb;
  int cpu;
  struct list_head event_entry;
  enum perf_event_state state;
  struct {
    char bytes[8];
  } count; /* local64_t, whose nesting depends on the architecture */
  __u64 total_time_enabled;
  __u64 total_time_running;
  __u64 tstamp;
  struct hw_perf_event hw;
  struct perf_event* parent;
  __u64 id;
};

struct perf_sample_data {
  __u64 sample_flags;
  __u64 period;
  union perf_sample_weight weight;
  union perf_mem_data_src data_src;
};

struct bpf_event_entry {
  struct perf_event* event;
};

struct bpf_array {
  void* ptrs[1];
};

/* The x86-64 layout. The programs test for `cs` to detect other architectures. */
struct pt_regs {
  __u64 bp;
  __u64 ip;
  __u8 cs; /* its low byte */
  __u64 sp;
};

struct bpf_perf_event_data_kern {
  struct pt_regs* regs;
  struct perf_sample_data* data;
  struct perf_event* event;
};

#pragma clang attribute pop
