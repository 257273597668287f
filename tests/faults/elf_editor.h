// Edits the headers of a native 64-bit ELF file, so that tests can make malformed or huge sparse
// files.
#pragma once

#include <elf.h>

#include <string>
#include <string_view>

namespace perftally::test {

class ElfEditor {
 public:
  explicit ElfEditor(std::string path);

  Elf64_Ehdr& header() { return at<Elf64_Ehdr>(0); }
  // A returned reference is valid until the file grows.
  Elf64_Shdr& section(std::size_t number);
  Elf64_Shdr& section(std::string_view name);
  std::string contents(std::string_view name);
  // Moves the section to the end of the file, with these contents.
  void replace(std::string_view name, const std::string& contents);
  // Moves the section to the end of the file, and extends it into a hole of that size.
  void stretch(std::string_view name, std::uint64_t hole);

  // Writes the file, followed by a hole of that size.
  void save(std::uint64_t hole = 0) const;

 private:
  template <class Part>
  Part& at(std::uint64_t offset) {
    return *reinterpret_cast<Part*>(&bytes_.at(offset));
  }

  std::string path_;
  std::string bytes_;
};

template <class Part>
std::string bytes_of(const Part& part) {
  return {reinterpret_cast<const char*>(&part), sizeof part};
}

}  // namespace perftally::test
