#include "symbols/plt.h"

namespace perftally {
namespace {

// Each stub has a copy.
constexpr std::size_t kLongestStubName = 4096;

struct StubRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};
// By the address of the slot that they jump through.
using StubRanges = std::multimap<std::uint64_t, StubRange>;

template <class Number>
Number number_at(std::string_view code, std::size_t at) {
  Number number = 0;
  if (at + sizeof number <= code.size()) std::memcpy(&number, &code[at], sizeof number);
  return number;
}

void find_x86_stubs(const ElfFile::Section& section, StubRanges& stubs) {
  constexpr std::string_view kEndbr = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kJump = "\xff\x25";
  constexpr std::size_t kJumpBytes = 6;
  const std::string_view code = as_text(ElfFile::contents_of(section));
  const bool is_short =
      section.header.sh_entsize == 8 || (section.name == ".plt.got" && !code.starts_with(kEndbr));
  const std::size_t size = is_short ? 8 : 16;
  for (std::size_t at = 0; at + size <= code.size(); at += size) {
    const std::string_view stub = code.substr(at, size);
    std::size_t jump = stub.starts_with(kEndbr) ? kEndbr.size() : 0;
    // The prefix "bnd".
    if (stub[jump] == '\xf2') ++jump;
    if (!stub.substr(jump).starts_with(kJump)) continue;
    const std::uint64_t start = section.header.sh_addr + at;
    const std::int64_t distance = number_at<std::int32_t>(stub, jump + kJump.size());
    stubs.insert(
        {start + jump + kJumpBytes + static_cast<std::uint64_t>(distance), {start, start + size}});
  }
}

// [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; [autia1716;] br x17
void find_arm64_stubs(const ElfFile::Section& section, StubRanges& stubs) {
  constexpr std::uint32_t kBti = 0xd503245f;
  constexpr std::uint32_t kBranch = 0xd61f0220;
  const std::string_view code = as_text(ElfFile::contents_of(section));
  const auto word = [code](std::size_t at) { return number_at<std::uint32_t>(code, at); };
  for (std::size_t at = 0; at < code.size(); at += 4) {
    const std::uint32_t adrp = word(at);
    const std::uint32_t load = word(at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) continue;
    const std::uint64_t address = section.header.sh_addr + at;
    const std::uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    const std::uint64_t sign = 1 << 20;
    const std::uint64_t slot =
        ((address >> 12) + (pages ^ sign) - sign) * 4096 + std::uint64_t{load >> 10 & 0xfff} * 8;
    stubs.insert({slot,
                  {address - (at >= 4 && word(at - 4) == kBti ? 4 : 0),
                   address + (word(at + 12) == kBranch ? 16 : 20)}});
  }
}

Stub target_of(const GElf_Rela& relocation, const ElfFile& file, std::size_t table) {
  const std::uint64_t type = GELF_R_TYPE(relocation.r_info);
  if (type == (file.machine() == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE))
    return {.resolver = static_cast<std::uint64_t>(relocation.r_addend)};
  if (table >= file.sections().size()) return {};
  const ElfFile::Section& symbols = file.sections()[table];
  if (symbols.header.sh_type != SHT_DYNSYM && symbols.header.sh_type != SHT_SYMTAB) return {};
  GElf_Sym symbol{};
  if (gelf_getsym(ElfFile::data_of(symbols), static_cast<int>(GELF_R_SYM(relocation.r_info)),
                  &symbol) == nullptr)
    return {};
  const char* name = elf_strptr(file.get(), symbols.header.sh_link, symbol.st_name);
  return {name != nullptr ? std::string(name, strnlen(name, kLongestStubName)) : ""};
}

}  // namespace

RangeMap<Stub> read_stubs(const ElfFile& file) {
  StubRanges ranges;
  for (const ElfFile::Section& section : file.sections()) {
    if (!section.holds_stubs()) continue;
    if (file.machine() == EM_X86_64) find_x86_stubs(section, ranges);
    if (file.machine() == EM_AARCH64) find_arm64_stubs(section, ranges);
  }
  RangeMap<Stub> stubs;
  for (const ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_RELA || (section.header.sh_flags & SHF_ALLOC) == 0) continue;
    Elf_Data* data = ElfFile::data_of(section);
    GElf_Rela relocation{};
    for (int i = 0; gelf_getrela(data, i, &relocation) != nullptr; ++i)
      for (auto [next, end] = ranges.equal_range(relocation.r_offset); next != end; ++next)
        stubs.assign(next->second.start, next->second.end,
                     target_of(relocation, file, section.header.sh_link));
  }
  return stubs;
}

}  // namespace perftally
