#include "faults/elf_editor.h"

#include <filesystem>
#include <fstream>

#include "support/process.h"

namespace perftally::test {

ElfEditor::ElfEditor(std::string path) : path_(std::move(path)), bytes_(read_file(path_)) {}

Elf64_Shdr& ElfEditor::section(std::size_t number) {
  return at<Elf64_Shdr>(header().e_shoff + number * sizeof(Elf64_Shdr));
}

Elf64_Shdr& ElfEditor::section(std::string_view name) {
  const char* names = &bytes_.at(section(header().e_shstrndx).sh_offset);
  for (std::size_t number = 0; number < header().e_shnum; ++number)
    if (names + section(number).sh_name == name) return section(number);
  throw std::runtime_error("no section " + std::string(name));
}

std::string ElfEditor::contents(std::string_view name) {
  return bytes_.substr(section(name).sh_offset, section(name).sh_size);
}

void ElfEditor::replace(std::string_view name, const std::string& contents) {
  bytes_.resize((bytes_.size() + 7) / 8 * 8);
  Elf64_Shdr& moved = section(name);
  moved.sh_offset = bytes_.size();
  moved.sh_size = contents.size();
  bytes_ += contents;
}

void ElfEditor::stretch(std::string_view name, std::uint64_t hole) {
  replace(name, contents(name));
  section(name).sh_size += hole;
}

void ElfEditor::save(std::uint64_t hole) const {
  std::ofstream(path_) << bytes_;
  std::filesystem::resize_file(path_, bytes_.size() + hole);
}

}  // namespace perftally::test
