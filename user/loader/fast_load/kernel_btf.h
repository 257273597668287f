// Extracts from the kernel's BTF the few types that a BPF object needs, for Relocator.
//
// libbpf would copy and index all of the BTF, and then search it once for each type of the object.
// This single pass saves about 100 ms of CPU time and at least 15 MB of memory.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

struct WantedTypes {
  // The names of structs, unions and enums.
  std::set<std::string, std::less<>> types;
  std::vector<std::string_view> functions;
};

struct KernelBtf {
  // A BTF file with the wanted types that the kernel has, and all types that they contain by value.
  // Pointers become void pointers, because no CO-RE relocation follows one. Type ids differ
  // from the kernel's, so programs must not use bpf_core_type_id_kernel or bpf_core_type_matches.
  std::string min_btf;
  // The kernel's own id of each wanted type and function that it has.
  std::map<std::string, std::uint32_t, std::less<>> types;
  std::map<std::string_view, std::uint32_t> functions;
};

// Throws Unavailable if the file cannot be read, or is not BTF.
KernelBtf read_kernel_btf(const WantedTypes& wanted, const std::string& path);

}  // namespace perftally
