// Names the stubs through which a file calls other files' functions.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/range_map.h"

namespace perftally {

struct Stub {
  // As in the file. Empty if the target is chosen at load time by the function at `resolver`.
  std::string symbol;
  std::uint64_t resolver = 0;
};

// By address, for x86-64 and arm64. A stub's instructions tell its slot, and the slot's relocation
// its target, so nothing rests on the order in which a linker puts them.
RangeMap<Stub> read_stubs(const ElfFile& file);
// The most memory that it takes.
std::uint64_t bytes_to_read_stubs(const ElfFile& file);
std::uint64_t bytes_of(const RangeMap<Stub>& stubs);

}  // namespace perftally
