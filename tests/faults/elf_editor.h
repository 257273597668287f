// Changes the headers of a 64-bit ELF file of this machine, to make it claim what it does not hold.
#pragma once

#include <elf.h>

#include <string>
#include <string_view>

namespace perftally::test {

class ElfEditor {
 public:
  explicit ElfEditor(std::string path);

  Elf64_Ehdr& header() { return at<Elf64_Ehdr>(0); }
  // References last until something is added.
  Elf64_Shdr& section(std::size_t number);
  Elf64_Shdr& section(std::string_view name);
  std::string contents(std::string_view name);
  // Moves the section to the end of the file, with these contents.
  void replace(std::string_view name, const std::string& contents);
  // Moves it there, and has it go on into a hole of that size.
  void stretch(std::string_view name, std::uint64_t hole);

  // A hole of that size follows the contents.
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
