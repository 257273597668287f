// libelf and libdw read whatever a file's headers claim. A sparse file, sections that overlap and
// compressed zeros let a file of a few blocks claim terabytes, so claims are held against what the
// file really stores.
#pragma once

#include "symbols/elf/elf_file.h"

namespace perftally {

// False for an ELF file that has the extended numbers of sections or segments, as no program does.
// Ask before elf_begin(), which takes memory for each.
bool has_modest_header(int fd);

// Whether the file stores about that many bytes.
bool justifies(const ElfFile& file, std::uint64_t bytes);

// What reading some parts of a file takes.
class ReadingCost {
 public:
  explicit ReadingCost(const ElfFile& file);

  void add(const ElfFile::Section& section);
  void add(std::uint64_t bytes);

  bool is_justified() const;
  // Unpacked.
  std::uint64_t bytes() const { return stored_ + unpacked_; }

 private:
  std::uint64_t unpacked_size(const ElfFile::Section& section) const;

  const ElfFile& file_;
  std::uint64_t stored_ = 0;
  std::uint64_t unpacked_ = 0;
};

// Of all that names and frames may need, apart from DWARF.
ReadingCost cost_of_tables(const ElfFile& file);
// Of finding its build id and its debug link.
ReadingCost cost_of_notes(const ElfFile& file);
ReadingCost cost_of_dwarf(const ElfFile& file);

}  // namespace perftally
