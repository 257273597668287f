#include "symbols/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>

#include <filesystem>

namespace perftally {

DwarfFile::DwarfFile(ElfFile file)
    : file_(std::move(file)),
      dwarf_(dwarf_begin_elf(file_.get(), DWARF_C_READ, nullptr), dwarf_end) {}

std::unique_ptr<DwarfFile> DwarfFile::read(ElfFile file, const DebugSearch& search) {
  auto dwarf = std::make_unique<DwarfFile>(std::move(file));
  if (!dwarf->dwarf_ || !dwarf->read_shared_part(search) || !dwarf->file_.finish_reading())
    return nullptr;
  return dwarf;
}

bool DwarfFile::has_section(const ElfFile& file, const std::string& name) {
  return file.section(".debug_" + name) != nullptr || file.section(".zdebug_" + name) != nullptr;
}

// Left to itself, libdw would map whatever is at the path, and not look at its build id.
bool DwarfFile::read_shared_part(const DebugSearch& search) {
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(get(), &name, &id);
  if (size <= 0) return size == 0;
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file_.fd()), error)
          .parent_path() /
      name;
  const ElfFacts facts{
      .build_id = in_hexadecimal({static_cast<const char*>(id), static_cast<std::size_t>(size)}),
      .debug_name = path.filename()};
  std::optional<ElfFile> file =
      find_debug_file(path, facts, search, [](const ElfFile&) { return true; });
  if (!file) return false;
  shared_ = std::make_unique<DwarfFile>(std::move(*file));
  if (!shared_->dwarf_ || !shared_->file_.finish_reading()) return false;
  dwarf_setalt(get(), shared_->get());
  return true;
}

}  // namespace perftally
