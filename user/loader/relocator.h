// Fits a BPF object to the running kernel, without libbpf's parsing all the kernel's types.
#pragma once

#include <bpf/libbpf.h>

#include <string>

#include "base/fd.h"
#include "loader/kernel_types.h"

namespace perftally {

// It must live until the objects are loaded.
class Relocator {
 public:
  Relocator();

  // To open an object with.
  bpf_object_open_opts options() const;
  // Reads what the object needs of the kernel's types. Throws Unavailable if they are missing.
  void read_types_for(const bpf_object* object);
  // For the constant of that name in memory.bpf.h.
  std::uint32_t word_type() const;
  // Of that object's ELF file: see pt_call.
  std::string with_calls_resolved(std::string image) const;

 private:
  void resolve_call(bpf_insn& instruction) const;

  // libbpf takes other types than the kernel's own only by a path.
  Fd file_;
  std::string path_;
  KernelTypes types_;
};

}  // namespace perftally
