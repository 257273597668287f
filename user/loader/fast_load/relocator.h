// Adapts a BPF object to the running kernel without making libbpf parse all of the kernel's BTF. It
// gives libbpf a minimized BTF file for CO-RE, and resolves kfunc calls itself.
//
// Everything in this directory exists to make a run start sooner, and only the loader includes it.
// Each header says how much its optimization saves. That was measured by turning the optimization
// off for `stat --per-thread true` and `record -g true` in a 2-core VM with Linux 7.3 and libbpf
// 1.1.
#pragma once

#include <bpf/libbpf.h>

#include <string>

#include "base/fd.h"
#include "loader/fast_load/kernel_btf.h"

namespace perftally {

// A Relocator must live until the objects that were opened with its options are loaded.
class Relocator {
 public:
  Relocator();

  // Returns the options with which to open the object.
  bpf_object_open_opts options() const;
  // Reads the kernel types that the object uses. Throws Unavailable if the kernel has no BTF.
  void read_types_for(const bpf_object* object);
  // Returns the value for the constant `word_type` of memory.bpf.h.
  std::uint32_t word_type() const;
  // Returns the object's ELF image with its kfunc calls patched. See kfuncs.h.
  std::string with_kfuncs_resolved(std::string image) const;

 private:
  // libbpf accepts custom BTF only by path, so the minimized BTF goes into a memfd.
  Fd file_;
  std::string path_;
  KernelBtf types_;
};

}  // namespace perftally
