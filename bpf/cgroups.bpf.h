/*
 * Which cgroup v2 a task is in, what its path is, and whether it is a target.
 *
 * The path is written down when a task first runs there. So it is known after the cgroup has gone,
 * and to a reader who cannot see the hierarchy. From then on a turn costs one look-up.
 */
#pragma once

#include "state.bpf.h"

/* Of the map's entries. Userspace takes the removed ones out. */
__u32 cgroups_held;
__u32 cgroups_removed;
/* How often a task was moved while it may have been running on another CPU. */
__u32 remote_moves;
/* The root of the reader's cgroup namespace. */
__u64 reader_cgroup;

/* Userspace sizes these two. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct pt_cgroup);
} cgroups SEC(".maps");

/* By path, so that a cgroup which is made again is a target again. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __type(key, struct pt_cgroup_path);
  __type(value, __u8);
} target_cgroups SEC(".maps");

struct cgroup_draft {
  struct pt_cgroup entry;
  /* Never written. The verifier does not see that a name's room shrinks as the path grows. */
  char slack[PT_CGROUP_PATH_SIZE];
  struct cgroup** ancestors;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cgroup_draft);
} cgroup_drafts SEC(".maps");

static __always_inline bool follows_cgroups(void) {
  return config.by_cgroup || config.in_cgroups;
}

static __always_inline struct cgroup* cgroup_of(struct task_struct* task) {
  struct css_set* set = FIELD(task, cgroups);
  return FIELD(set, dfl_cgrp);
}

static __always_inline __u64 cgroup_id(struct cgroup* cgroup) {
  struct kernfs_node* node = FIELD(cgroup, kn);
  return FIELD(node, id);
}

/* The tracepoints also fire for cgroup v1, whose ids are not apart from these. */
static __always_inline bool is_v2(struct cgroup* cgroup) {
  return BPF_CORE_READ(cgroup, root, hierarchy_id) == 0;
}

static __always_inline struct cgroup_draft* own_cgroup_draft(void) {
  __u32 only = 0;
  return bpf_map_lookup_elem(&cgroup_drafts, &only);
}

static __always_inline void note_target(struct pt_cgroup* entry) {
  if (bpf_map_lookup_elem(&target_cgroups, &entry->path)) entry->is_target = true;
}

/* Its state is in the draft, since Linux 6.1 takes what is in a loop's context for constant. */
static long add_cgroup_name(__u32 step, void* context __attribute__((unused))) {
  struct cgroup_draft* draft = own_cgroup_draft();
  if (!draft) return 1;
  struct pt_cgroup* entry = &draft->entry;
  __u64 length = entry->length;
  barrier_var(length);
  if (length > PT_CGROUP_PATH_SIZE - 2) return 1;

  struct cgroup* ancestor = (struct cgroup*)read_word(draft->ancestors + step + 1);
  entry->path.text[length] = '/';
  long size = bpf_probe_read_kernel_str(&entry->path.text[length + 1],
                                        (__u32)(PT_CGROUP_PATH_SIZE - 1 - length),
                                        BPF_CORE_READ(ancestor, kn, name));
  if (size <= 0) return 1;
  entry->length += (__u32)size;
  note_target(entry);
  return 0;
}

/* Returns the draft of the cgroup's entry, which the map may have had no room for. */
static __noinline struct pt_cgroup* learn_cgroup(struct cgroup* cgroup) {
  struct cgroup_draft* draft = own_cgroup_draft();
  if (!draft) return NULL;
  struct pt_cgroup* entry = &draft->entry;

  bpf_probe_read_kernel(entry, sizeof(*entry), zeroes);
  draft->ancestors = (void*)cgroup + bpf_core_field_offset(struct cgroup, ancestors);
  note_target(entry);
  bpf_loop((__u32)FIELD(cgroup, level), add_cgroup_name, NULL, 0);
  /* A task that exits leaves its cgroup some time before its last switch. */
  entry->is_removed = !(FIELD(cgroup, self.flags) & CSS_ONLINE);

  __u64 id = cgroup_id(cgroup);
  if (bpf_map_update_elem(&cgroups, &id, entry, BPF_NOEXIST) != 0) return entry;
  __sync_fetch_and_add(&cgroups_held, 1);
  if (entry->is_removed) note_new_entry(&cgroups_removed, PT_CROWDED_CGROUPS);
  return entry;
}

/* For a turn that is about to begin: sets the task's cgroup, and says whether that is counted. */
static __noinline bool place_turn(struct task_struct* task, __u64* id) {
  struct cgroup* cgroup = cgroup_of(task);
  __u64 key = cgroup_id(cgroup);
  const struct pt_cgroup* entry = bpf_map_lookup_elem(&cgroups, &key);

  if (!entry) entry = learn_cgroup(cgroup);
  *id = key;
  return !config.in_cgroups || (entry && entry->is_target);
}

/* For a sample outside its task's turn. */
static __always_inline bool is_in_target_cgroup(struct task_struct* task) {
  if (!config.in_cgroups) return true;
  __u64 id = cgroup_id(cgroup_of(task));
  const struct pt_cgroup* entry = bpf_map_lookup_elem(&cgroups, &id);
  return entry && entry->is_target;
}

static __always_inline void learn_cgroup_namespace(struct task_struct* reader) {
  struct cgroup* root = BPF_CORE_READ(reader, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
  reader_cgroup = cgroup_id(root);
  learn_cgroup(root);
}

static __always_inline void note_removal(struct cgroup* cgroup) {
  __u64 id = cgroup_id(cgroup);
  struct pt_cgroup* entry = bpf_map_lookup_elem(&cgroups, &id);
  if (!entry) return;
  entry->is_removed = true;
  note_new_entry(&cgroups_removed, PT_CROWDED_CGROUPS);
}

/* Only a CPU can read its own counters, and a program cannot call on another. Userspace can. */
static __always_inline void note_move(struct task_struct* moved, bool with_threads) {
  bool is_alone = !with_threads || BPF_CORE_READ(moved, signal, nr_threads) == 1;
  if (is_alone && ((__u64)moved == bpf_get_current_task() || !FIELD(moved, on_cpu))) return;
  __sync_fetch_and_add(&remote_moves, 1);
  wake_reader();
}
