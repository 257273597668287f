/*
 * Finds the frames of a sample.
 *
 * The kernel follows frame pointers until a read faults, and that fault is most of what a stack
 * costs. So the commonest samples get the same frames from a walk that stops before it.
 */
#pragma once

#include "perftally/stacks.h"
#include "state.bpf.h"

/* kernel.perf_event_max_stack. 0 leaves every stack to the kernel. */
const volatile __u64 kernel_frame_limit;

enum { SMALLEST_PAGE = 4096, WINDOW_BYTES = 512, FRAMES_IN_WINDOW = 12 };

_Static_assert(sizeof(zeroes) >= PT_MAX_FRAMES * sizeof(__u64), "they end a deep stack");

struct user_frame {
  __u64 caller_frame;
  __u64 return_address;
};

struct key_draft {
  struct pt_stack_key key;
  /* Never written. The verifier does not see that the user half shrinks as the kernel's grows. */
  __u64 slack[PT_MAX_FRAMES];
  /* Those of a walk. On the stack, the verifier would follow each of their values. */
  __u64 frames;
  __u64 next_frame;
  __u64 last_frame;
  char window[WINDOW_BYTES];
};

/*
 * In code without frame pointers the address may be any number, such as that of a device's
 * registers. So more than a frame is read only close to the last, and never from a further page.
 */
static __always_inline __u64 window_size(const struct key_draft* draft) {
  __u64 rest_of_page = SMALLEST_PAGE - draft->next_frame % SMALLEST_PAGE;
  if (draft->next_frame - draft->last_frame > WINDOW_BYTES) return sizeof(struct user_frame);
  if (rest_of_page < sizeof(struct user_frame)) return sizeof(struct user_frame);
  return rest_of_page < WINDOW_BYTES ? rest_of_page : WINDOW_BYTES;
}

/* Takes the frames that one read of the thread's stack covers. Returns 1 at the end. */
static long walk_window(__u32 step __attribute__((unused)), struct key_draft** walk) {
  struct key_draft* draft = *walk;
  __u64 start = draft->next_frame;
  __u64 size = window_size(draft);
  /* The C library ends the chain with 0, or by chance with a small number. */
  if (start < SMALLEST_PAGE || bpf_probe_read_user(draft->window, (__u32)size, (void*)start))
    return 1;

  for (__u32 taken = 0; taken < FRAMES_IN_WINDOW; taken++) {
    __u64 index = draft->frames;
    __u64 at = draft->next_frame - start;
    if (index >= config.stack_frames || index >= kernel_frame_limit) return 1;
    if (at > size - sizeof(struct user_frame)) return 0;
    barrier_var(at); /* keeps the next check: Linux 6.1 learns bounds only from constants */
    if (at > WINDOW_BYTES - sizeof(struct user_frame)) return 0;
    barrier_var(index); /* or the compiler works out the addresses before the checks */
    barrier_var(at);

    const struct user_frame* frame = (const void*)&draft->window[at];
    draft->key.frames[index] = frame->return_address;
    draft->frames = index + 1;
    draft->last_frame = draft->next_frame;
    draft->next_frame = frame->caller_frame;
  }
  return 0;
}

/*
 * Only for x86-64 code that was interrupted in user mode: on top of the kernel, a read of user
 * memory can deadlock before Linux 6.4. The registers must be the task's own, as IBS and PEBS make
 * up theirs. The kernel mends a stack that uprobes have changed, and has walked already for an
 * event that asks for a callchain.
 */
static __always_inline bool can_walk(struct bpf_perf_event_data_kern* sample,
                                     struct task_struct* task) {
  const __u8 user_code_64 = 0x33;
  if (!kernel_frame_limit || !bpf_core_field_exists(struct pt_regs, cs)) return false;
  struct pt_regs* registers = FIELD(sample, regs);
  struct perf_event* event = FIELD(sample, event);
  if (FIELD(registers, cs) != user_code_64) return false;
  if ((long)registers != bpf_task_pt_regs(task)) return false;
  if (bpf_core_field_exists(task->utask) && FIELD(task, utask)) return false;
  return !(FIELD(event, attr.sample_type) & PERF_SAMPLE_CALLCHAIN);
}

static __always_inline __u64 walk_user_stack(struct pt_regs* registers, struct key_draft* draft) {
  __builtin_memset(draft->key.frames, 0, PT_SHORT_FRAMES * sizeof(__u64));
  draft->key.kernel_frames = 0;
  draft->key.frames[0] = FIELD(registers, ip);
  draft->frames = 1;
  draft->last_frame = FIELD(registers, sp);
  draft->next_frame = FIELD(registers, bp);
  bpf_loop(PT_MAX_FRAMES, walk_window, &draft, 0);

  __u64 frames = draft->frames;
  if (frames <= PT_SHORT_FRAMES) return frames;
  barrier_var(frames); /* or both checks become one of a copy, which Linux 6.12 cannot follow */
  if (frames >= PT_MAX_FRAMES) return frames;
  barrier_var(frames);
  bpf_probe_read_kernel(&draft->key.frames[frames],
                        (__u32)((PT_MAX_FRAMES - frames) * sizeof(__u64)), zeroes);
  return frames;
}

static __always_inline __u64 frames_in(long bytes) {
  return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline __u64 take_frames(void* context, struct pt_stack_key* key,
                                         bool with_kernel) {
  __u64 room = config.stack_frames;
  __u64 kernel = 0;
  if (with_kernel)
    kernel = frames_in(bpf_get_stack(context, key->frames, (__u32)(room * sizeof(__u64)), 0));
  barrier_var(kernel);
  key->kernel_frames = (__u8)kernel;
  if (kernel >= room) return room;
  return kernel +
         frames_in(bpf_get_stack(context, &key->frames[kernel],
                                 (__u32)((room - kernel) * sizeof(__u64)), BPF_F_USER_STACK));
}

/*
 * PEBS and IBS put the instruction's address and mode into the sample's registers, but make its
 * callchain from those of the interrupt that follows. So the frame after the first PERF_CONTEXT_
 * mark is only where that arrived, and may be in the other mode. Returns the number of frames.
 */
static __always_inline __u64 start_at_address(struct pt_stack_key* key, __u64 frames, __u64 address,
                                              bool in_kernel) {
  if (in_kernel && key->kernel_frames == 0) {
    /* The thread is back in user mode. The address takes the place of that half's mark. */
    key->frames[0] = address;
    key->kernel_frames = 1;
    return frames > 0 ? frames : 1;
  }
  /* A sample of a guest has nothing but marks. */
  if (frames > 1 && key->frames[1] < PERF_CONTEXT_MAX) key->frames[1] = address;
  return frames;
}

/* Returns the number of frames. Zeroes follow them, to the end of the key that they need. */
static __always_inline __u64 unwind(void* context, struct task_struct* task,
                                    struct key_draft* draft) {
  struct bpf_perf_event_data_kern* sample = context;
  if (can_walk(sample, task)) return walk_user_stack(FIELD(sample, regs), draft);

  struct perf_event* event = FIELD(sample, event);
  if (!bpf_core_field_exists(struct pt_regs, cs) ||
      !(FIELD(event, attr.sample_type) & PERF_SAMPLE_CALLCHAIN))
    return take_frames(context, &draft->key, true);

  const __u8 privilege_level = 3;
  struct pt_regs* registers = FIELD(sample, regs);
  bool in_kernel = !(FIELD(registers, cs) & privilege_level);
  __u64 frames = take_frames(context, &draft->key, in_kernel);
  return start_at_address(&draft->key, frames, FIELD(registers, ip), in_kernel);
}
