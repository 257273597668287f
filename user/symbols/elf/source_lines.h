// Uses DWARF to find the source line of an address, and the functions that were inlined there.
#pragma once

#include "symbols/elf/dwarf_file.h"
#include "symbols/range_map.h"

namespace perftally {

struct SourceFrame {
  // Empty for the real function, whose name comes from the symbol table.
  std::string function;
  std::string file;
  // 0 if it is not known.
  std::uint32_t line = 0;
};

class SourceLines {
 public:
  explicit SourceLines(std::unique_ptr<DwarfFile> dwarf);

  // The innermost inlined function comes first, and the real function last. Never empty.
  std::vector<SourceFrame> frames_at(std::uint64_t address);

 private:
  static constexpr std::size_t kNoCall = SIZE_MAX;
  // Marks the entries inside a function that the linker discarded.
  static constexpr std::size_t kDropped = SIZE_MAX - 1;

  struct InlinedCall {
    Dwarf_Die entry{};
    std::size_t caller = kNoCall;
  };
  // libdw would search a unit again for each address, so each unit is indexed once.
  struct Unit {
    Dwarf_Die entry{};
    bool is_indexed = false;
    std::vector<InlinedCall> calls;
    // The innermost call at each address.
    RangeMap<std::size_t> call_at;
    // Functions that the linker discarded keep their line entries, from address 0 up to this
    // address.
    std::uint64_t end_of_dropped = 0;
  };

  static void index(Unit& unit, Dwarf_Die& parent, std::size_t caller, int depth);

  std::unique_ptr<DwarfFile> dwarf_;
  std::vector<Unit> units_;
  RangeMap<std::size_t> unit_at_;
};

}  // namespace perftally
