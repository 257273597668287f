// A file's call frame information: where a function keeps its caller's registers at each address.
#pragma once

#include <unordered_map>

#include "symbols/elf/dwarf_file.h"

namespace perftally {

// Registers have their DWARF numbers.
struct FrameRule {
  struct Saved {
    unsigned number = 0;
    // Gives the register's address, unless it ends in DW_OP_stack_value or names a register.
    std::vector<Dwarf_Op> expression;
  };

  // Gives the canonical frame address, which is the caller's stack pointer.
  std::vector<Dwarf_Op> frame_address;
  // The others keep their values.
  std::vector<Saved> saved;
  unsigned return_register = 0;
  bool is_outermost = false;
  // The "caller" was interrupted, so its address is not a return address.
  bool is_signal = false;
};

class FrameRules {
 public:
  // `read_debug_frames` is called at most once, when .eh_frame lacks an address.
  FrameRules(std::optional<ElfFile> file,
             std::function<std::unique_ptr<DwarfFile>()> read_debug_frames);

  // Null if there is none. It is valid until the next call.
  const FrameRule* at(std::uint64_t address);

 private:
  std::optional<FrameRule> find(std::uint64_t address);

  std::optional<ElfFile> file_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frames_{nullptr, dwarf_cfi_end};
  std::function<std::unique_ptr<DwarfFile>()> read_debug_frames_;
  std::unique_ptr<DwarfFile> debug_frames_;
  std::unordered_map<std::uint64_t, std::optional<FrameRule>> known_;
};

}  // namespace perftally
