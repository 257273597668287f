// Protects against ELF files that declare more data than they store. libelf and libdw read whatever
// the headers declare. With holes, overlapping sections or compressed zeros, a file of a few blocks
// can declare terabytes.
#pragma once

#include "symbols/elf/elf_file.h"

namespace perftally {

// Returns false for an ELF file with extended section or segment numbering, which no program has.
// Call it before elf_begin(), which allocates memory for each section.
bool has_modest_header(int fd);

// Returns whether the file stores about that many bytes, not counting holes.
bool justifies(const ElfFile& file, std::uint64_t bytes);

// Adds up the memory that reading some parts of a file takes.
class ReadingCost {
 public:
  explicit ReadingCost(const ElfFile& file);

  void add(const ElfFile::Section& section);
  void add(std::uint64_t bytes);

  // Returns whether the file stores enough data for those parts.
  bool is_justified() const;
  // Includes the sizes after decompression.
  std::uint64_t bytes() const { return stored_ + unpacked_; }

 private:
  std::uint64_t unpacked_size(const ElfFile::Section& section) const;

  const ElfFile& file_;
  std::uint64_t stored_ = 0;
  std::uint64_t unpacked_ = 0;
};

// The cost of everything that symbolizing and unwinding may read, except DWARF.
ReadingCost cost_of_tables(const ElfFile& file);
// The cost of finding the build id and the debug link.
ReadingCost cost_of_notes(const ElfFile& file);
ReadingCost cost_of_dwarf(const ElfFile& file);

}  // namespace perftally
