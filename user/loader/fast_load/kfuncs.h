// Lists the kfuncs that the BPF programs call, and patches the calls for the running kernel. To add
// one, give it a number in pt_kfunc and a line in kKfuncs.
//
// libbpf would resolve a __ksym extern itself, but only by parsing all of the kernel's BTF, which
// takes about 30 ms of CPU time and at least 13 MB of memory.
#pragma once

#include <linux/bpf.h>

#include <array>
#include <span>
#include <string_view>

#include "loader/fast_load/kernel_btf.h"
#include "perftally/abi.h"

namespace perftally {

struct Kfunc {
  // If the kernel lacks a required kfunc, loading fails. A call of an optional one is removed,
  // which leaves its result undefined.
  enum class Need { kRequired, kOptional };

  pt_kfunc number;
  std::string_view name;
  Need need;
};

inline constexpr std::string_view kRdonlyCast = "bpf_rdonly_cast";
inline constexpr std::array kKfuncs{
    // A kernel without these two cannot preempt a tracepoint's program.
    Kfunc{PT_KFUNC_PREEMPT_DISABLE, "bpf_preempt_disable", Kfunc::Need::kOptional},
    Kfunc{PT_KFUNC_PREEMPT_ENABLE, "bpf_preempt_enable", Kfunc::Need::kOptional},
    // Without it `word_type` is 0, and memory.bpf.h uses bpf_probe_read_kernel.
    Kfunc{PT_KFUNC_RDONLY_CAST, kRdonlyCast, Kfunc::Need::kOptional},
};

// Turns each call of a pt_kfunc number into a call of that kfunc. Throws Unavailable if the kernel
// lacks a required one, and Error if `kfuncs` does not list the number.
void patch_kfunc_calls(std::span<bpf_insn> code, std::span<const Kfunc> kfuncs,
                       const KernelBtf& kernel);

}  // namespace perftally
