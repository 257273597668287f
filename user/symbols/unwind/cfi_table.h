// A file's DWARF call frame information (CFI), from .eh_frame or .debug_frame. For each address, it
// says where the function has saved its caller's registers.
#pragma once

#include <unordered_map>

#include "symbols/elf/dwarf_file.h"

namespace perftally {

// The unwind rules at one address. Registers have their DWARF numbers.
struct CfiRow {
  struct Saved {
    unsigned number = 0;
    // Computes the address of the saved register, or its value if the expression ends in
    // DW_OP_stack_value or names a register.
    std::vector<Dwarf_Op> expression;
  };

  // Computes the canonical frame address (CFA), which is the caller's stack pointer.
  std::vector<Dwarf_Op> cfa;
  // Registers that are not listed keep their values.
  std::vector<Saved> saved;
  unsigned return_register = 0;
  bool is_outermost = false;
  // The "caller" was interrupted by a signal, so its address is not a return address.
  bool is_signal = false;
};

class CfiTable {
 public:
  // `read_debug_frames` is called at most once, when .eh_frame lacks an address.
  CfiTable(std::optional<ElfFile> file,
           std::function<std::unique_ptr<DwarfFile>()> read_debug_frames);

  // Returns null if the address has no CFI. The result is valid until the next call.
  const CfiRow* at(std::uint64_t address);

 private:
  std::optional<ElfFile> file_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frames_{nullptr, dwarf_cfi_end};
  std::function<std::unique_ptr<DwarfFile>()> read_debug_frames_;
  std::unique_ptr<DwarfFile> debug_frames_;
  std::unordered_map<std::uint64_t, std::optional<CfiRow>> known_;
};

}  // namespace perftally
