#include "loader/fast_load/kfuncs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace perftally {

void patch_kfunc_calls(std::span<bpf_insn> code, std::span<const Kfunc> kfuncs,
                       const KernelBtf& kernel) {
  for (bpf_insn& call : code) {
    if (call.code != (BPF_JMP | BPF_CALL) || call.src_reg != 0 || call.imm < PT_KFUNC_FIRST)
      continue;
    const auto kfunc = std::ranges::find_if(
        kfuncs, [&](const Kfunc& listed) { return static_cast<__s32>(listed.number) == call.imm; });
    if (kfunc == kfuncs.end())
      throw Error(fmt::format("the BPF programs call an unlisted kfunc, {:#x}", call.imm));

    if (const auto id = kernel.functions.find(kfunc->name); id != kernel.functions.end()) {
      call.src_reg = BPF_PSEUDO_KFUNC_CALL;
      call.imm = static_cast<__s32>(id->second);
    } else if (kfunc->need == Kfunc::Need::kOptional) {
      call = {.code = BPF_JMP | BPF_JA};
    } else {
      throw Unavailable(
          fmt::format("the BPF programs need the kfunc {}, which this kernel lacks", kfunc->name),
          "use a newer kernel, or --engine user");
    }
  }
}

}  // namespace perftally
