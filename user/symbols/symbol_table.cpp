#include "symbols/symbol_table.h"

#include <tuple>

#include "symbols/demangle.h"

namespace perftally {
namespace {

const ElfFile::Section* best_table(const ElfFile& file) {
  constexpr std::uint64_t kLargestSection = 1ULL << 31;
  for (const auto type : std::to_array<std::uint32_t>({SHT_SYMTAB, SHT_DYNSYM})) {
    const ElfFile::Section* table = file.section_of_type(type);
    if (table == nullptr || table->header.sh_link >= file.sections().size()) continue;
    const GElf_Shdr& strings = file.sections()[table->header.sh_link].header;
    if (std::max(table->header.sh_size, strings.sh_size) <= kLargestSection) return table;
  }
  return nullptr;
}

}  // namespace

std::uint64_t SymbolTable::bytes_in(const ElfFile& file) {
  const ElfFile::Section* table = best_table(file);
  if (table == nullptr) return 0;
  return table->header.sh_size + file.sections()[table->header.sh_link].header.sh_size;
}

SymbolTable::SymbolTable(const ElfFile& file) {
  const ElfFile::Section* table = best_table(file);
  if (table == nullptr) return;
  Elf_Data* data = ElfFile::data_of(*table);
  if (data == nullptr) return;
  is_full_ = table->header.sh_type == SHT_SYMTAB;
  const GElf_Shdr& strings = file.sections()[table->header.sh_link].header;
  // Reading a large table past libelf spares a second copy.
  if (file.fd() >= 0 && strings.sh_size <= stamp_of(file.fd()).size)
    names_ = read_at(file.fd(), strings.sh_offset, strings.sh_size);
  else
    names_ = as_text(ElfFile::contents_of(file.sections()[table->header.sh_link]));
  symbols_.reserve(data->d_size / sizeof(GElf_Sym));
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) add(symbol, file);
}

void SymbolTable::add(const GElf_Sym& symbol, const ElfFile& file) {
  const auto type = static_cast<std::uint8_t>(GELF_ST_TYPE(symbol.st_info));
  if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT) return;
  if (symbol.st_shndx >= std::min<std::size_t>(file.sections().size(), SHN_LORESERVE)) return;
  const GElf_Shdr& section = file.sections()[symbol.st_shndx].header;
  if ((section.sh_flags & SHF_EXECINSTR) == 0 || symbol.st_name >= names_.size()) return;
  const bool is_label = symbol.st_size == 0;
  const char* name = &names_[symbol.st_name];
  if (*name == '\0') return;
  // Arm marks code and data with $x, $d and the like.
  if (is_label && (!is_full_ || *name == '$' || std::strncmp(name, ".L", 2) == 0)) return;
  std::uint64_t start = symbol.st_value;
  // The lowest bit stands for Thumb code.
  if (file.machine() == EM_ARM && type == STT_FUNC) start &= ~std::uint64_t{1};
  if (start - section.sh_addr >= section.sh_size) return;
  symbols_.push_back({.start = start,
                      .end = is_label ? section.sh_addr + section.sh_size : start + symbol.st_size,
                      .name = symbol.st_name,
                      .type = type,
                      .binding = static_cast<std::uint8_t>(GELF_ST_BIND(symbol.st_info)),
                      .is_label = is_label});
}

void SymbolTable::sort() {
  is_sorted_ = true;
  std::stable_sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return a.start != b.start ? a.start < b.start : !a.is_label && b.is_label;
  });
  // A label inside a function is a part of it.
  std::uint64_t covered = 0;
  std::size_t kept = 0;
  for (const Symbol& symbol : symbols_) {
    if (!symbol.is_label) covered = std::max(covered, symbol.end);
    if (!symbol.is_label || symbol.start >= covered) symbols_[kept++] = symbol;
  }
  symbols_.resize(kept);
  std::uint64_t next_start = UINT64_MAX;
  for (std::size_t i = kept; i-- > 0;) {
    Symbol& symbol = symbols_[i];
    if (i + 1 < kept && symbols_[i + 1].start != symbol.start) next_start = symbols_[i + 1].start;
    if (symbol.is_label) symbol.end = std::min(symbol.end, next_start);
  }
  std::uint64_t reach = 0;
  for (Symbol& symbol : symbols_) symbol.reach = reach = std::max(reach, symbol.end);
}

// Among aliases, this picks the name that perf shows.
bool SymbolTable::is_better(const Symbol& one, const Symbol& other) const {
  const auto rank = [this](const Symbol& symbol) {
    const std::string_view text = text_of(symbol);
    const std::string name =
        demangle(text).append(text.substr(std::min(text.find('@', 1), text.size())));
    return std::tuple(symbol.type != STT_NOTYPE, symbol.binding != STB_WEAK,
                      symbol.binding == STB_GLOBAL, ~name.find_first_not_of('_'), name.size());
  };
  return rank(one) > rank(other);
}

std::string SymbolTable::name_at(std::uint64_t address) {
  if (!is_sorted_) sort();
  auto next = std::upper_bound(symbols_.begin(), symbols_.end(), address,
                               [](std::uint64_t a, const Symbol& b) { return a < b.start; });
  const Symbol* best = nullptr;
  while (next != symbols_.begin() && (--next)->reach > address) {
    if (best != nullptr && next->start != best->start) break;
    if (address < next->end && (best == nullptr || !is_better(*best, *next))) best = &*next;
  }
  if (best == nullptr) return {};
  if (best != last_) last_name_ = demangle(text_of(*best));
  last_ = best;
  return last_name_;
}

}  // namespace perftally
