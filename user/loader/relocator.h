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
  // For that object, or a copy of it: see pt_call.
  void resolve_calls(bpf_object* object) const;

 private:
  // libbpf takes other types than the kernel's own only by a path.
  Fd file_;
  std::string path_;
  KernelTypes types_;
};

}  // namespace perftally
