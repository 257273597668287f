#include "symbols/binary.h"

namespace perftally {

Binary::Binary(std::string path, const Naming& naming, std::shared_ptr<BinarySource> source)
    : path_(std::move(path)), naming_(naming), source_(std::move(source)) {}

Binary::~Binary() = default;

void Binary::set_source(std::shared_ptr<BinarySource> source) {
  source_ = std::move(source);
}

std::optional<ElfFile> Binary::open() {
  std::optional<ElfFile> file = source_ ? source_->open() : std::nullopt;
  if (file && !facts_) facts_ = file->facts();
  return file;
}

std::optional<ElfFile> Binary::open_debug_file(
    const std::function<bool(const ElfFile&)>& is_wanted) {
  if (!facts_) return std::nullopt;
  return find_debug_file(path_, *facts_, {naming_.debug_folders, source_->root()}, is_wanted);
}

void Binary::copy_symbols() {
  std::optional<ElfFile> file = open();
  if (!file) return;
  symbols_.emplace(*file);
  if (file->finish_reading()) return;
  symbols_.reset();
  facts_.reset();
}

void Binary::complete_symbols() {
  if (!symbols_) copy_symbols();
  if (has_all_symbols_ || !facts_) return;
  has_all_symbols_ = true;
  if (symbols_->is_full()) return;
  std::optional<ElfFile> debug =
      open_debug_file([](const ElfFile& file) { return file.section_of_type(SHT_SYMTAB); });
  if (!debug) return;
  SymbolTable full(*debug);
  if (debug->finish_reading()) symbols_ = std::move(full);
}

ModuleId Binary::add_module(CodeDraft& draft) const {
  Module module{.path = path_};
  if (!source_) return draft.shared_module(module);
  module.build_id = facts_ ? facts_->build_id : source_->expected_id();
  return draft.shared_module(module, module.build_id.empty() ? source_->version() : "");
}

std::vector<Location> Binary::name(std::span<const std::uint64_t> offsets, CodeDraft& draft) {
  complete_symbols();
  if (!symbols_ && path_.starts_with('/')) draft.missing_files[path_] += offsets.size();
  const ModuleId module = add_module(draft);
  std::vector<Location> locations;
  for (const std::uint64_t offset : offsets) {
    const auto address = symbols_ ? facts_->address_of(offset) : std::nullopt;
    locations.push_back(draft.location(module, offset, address ? symbols_->name_at(*address) : ""));
  }
  return locations;
}

}  // namespace perftally
