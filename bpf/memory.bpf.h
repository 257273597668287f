/* Reads the kernel's memory through pointers that the verifier takes for mere numbers. */
#pragma once

#include "kernel_types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "perftally/abi.h"

/* The kernel's id of a struct that begins with a word. 0 for no casts, as before Linux 6.2. */
const volatile __u32 word_type;

static void* (*const cast_to)(const void* address, __u32 type) = (void*)PT_CALL_RDONLY_CAST;

/* The verifier turns a cast into nothing, and a load through it into a guarded one. */
static __always_inline __u64 read_number(const void* address, __u32 size) {
  if (word_type) {
    const void* readable = cast_to(address, word_type);
    if (size == sizeof(__u8)) return *(const __u8*)readable;
    return size == sizeof(__u32) ? *(const __u32*)readable : *(const __u64*)readable;
  }
  __u64 number = 0;
  bpf_probe_read_kernel(&number, size, address);
  return number;
}

static __always_inline __u64 read_word(const void* address) {
  return read_number(address, sizeof(__u64));
}

/* A number or a pointer of 1, 4 or 8 bytes; 0 if it cannot be read. */
#define FIELD(pointer, name)                                                                   \
  ((__typeof__((pointer)->name))read_number(__builtin_preserve_access_index(&(pointer)->name), \
                                            sizeof(__typeof__((pointer)->name))))
