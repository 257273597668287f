// The DWARF of a file, read into memory.
#pragma once

#include <elfutils/libdw.h>

#include "symbols/files/debug_files.h"

namespace perftally {

// libdw does not check all of its allocations, so call this before each step that makes some.
void require_room_for_libdw();

class DwarfFile {
 public:
  // Null if it cannot be read in full.
  static std::unique_ptr<DwarfFile> read(ElfFile file, const DebugSearch& search);
  // Whether the file has .debug_NAME, compressed or not.
  static bool has_section(const ElfFile& file, const std::string& name);

  explicit DwarfFile(ElfFile file);
  Dwarf* get() const { return dwarf_.get(); }

 private:
  bool read_shared_part(const DebugSearch& search);

  ElfFile file_;
  // What dwz has moved to a file that several debug files share.
  std::unique_ptr<DwarfFile> shared_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

}  // namespace perftally
