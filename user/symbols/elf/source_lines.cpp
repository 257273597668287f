#include "symbols/elf/source_lines.h"

#include <dwarf.h>

#include "symbols/elf/demangle.h"

namespace perftally {
namespace {

constexpr int kMaxDieDepth = 1000;

template <class Visit>
void for_each_range(Dwarf_Die& entry, const Visit& visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;)
    visit(start, end);
}

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

std::string function_name_of(Dwarf_Die& entry) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name})
    if (const char* name = text_attribute(entry, attribute)) return demangle(name);
  return {};
}

SourceFrame frame_in(Dwarf_Die& unit, const char* file, std::uint64_t line) {
  if (file == nullptr || line == 0) return {};
  SourceFrame frame{.file = file, .line = static_cast<std::uint32_t>(line)};
  const char* dir = text_attribute(unit, DW_AT_comp_dir);
  if (*file != '/' && dir != nullptr && *dir == '/')
    frame.file = std::string(dir).append("/").append(file);
  return frame;
}

SourceFrame line_at(Dwarf_Die& unit, std::uint64_t address) {
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  int number = 0;
  if (line == nullptr || dwarf_lineno(line, &number) != 0 || number < 0) return {};
  return frame_in(unit, dwarf_linesrc(line, nullptr, nullptr), static_cast<std::uint64_t>(number));
}

SourceFrame call_site_of(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  const auto file = number_attribute(call, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return frame_in(unit, dwarf_filesrc(files, *file, nullptr, nullptr),
                  number_attribute(call, DW_AT_call_line).value_or(0));
}

}  // namespace

// clang writes no .debug_aranges, so read the address ranges of each compilation unit.
SourceLines::SourceLines(std::unique_ptr<DwarfFile> dwarf) : dwarf_(std::move(dwarf)) {
  Dwarf_Die entry{};
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_->get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    require_libdw_headroom();
    if (entry.addr == nullptr) continue;
    // Skip split DWARF. Without the .dwo file, a line might belong to an unknown inlined function.
    if (dwarf_tag(&entry) != DW_TAG_compile_unit || dwarf_hasattr(&entry, DW_AT_GNU_dwo_name))
      continue;
    for_each_range(entry, [this](std::uint64_t start, std::uint64_t end) {
      // Of the copies of an inline function, the linker keeps the first.
      if (start != 0 && unit_at_.find(start) == nullptr) unit_at_.assign(start, end, units_.size());
    });
    units_.push_back({entry});
  }
}

void SourceLines::index(Unit& unit, Dwarf_Die& parent, std::size_t caller, int depth) {
  Dwarf_Die entry;
  if (depth > kMaxDieDepth || dwarf_child(&parent, &entry) != 0) return;
  do {
    const int tag = dwarf_tag(&entry);
    std::size_t call = tag == DW_TAG_subprogram ? kNoCall : caller;
    if (tag == DW_TAG_inlined_subroutine && caller != kDropped) {
      call = unit.calls.size();
      unit.calls.push_back({entry, caller});
    }
    if (tag == DW_TAG_subprogram || call != caller) {
      for_each_range(entry, [&](std::uint64_t start, std::uint64_t end) {
        if (start == 0 && tag == DW_TAG_subprogram) {
          unit.end_of_dropped = std::max(unit.end_of_dropped, end);
          call = kDropped;
        }
        if (start != 0 && call != kDropped) unit.call_at.assign(start, end, call);
      });
    }
    index(unit, entry, call, depth + 1);
  } while (dwarf_siblingof(&entry, &entry) == 0);
}

std::vector<SourceFrame> SourceLines::frames_at(std::uint64_t address) {
  const std::size_t* found = unit_at_.find(address);
  if (found == nullptr) return {SourceFrame()};
  Unit& unit = units_[*found];
  if (!std::exchange(unit.is_indexed, true)) {
    require_libdw_headroom();
    index(unit, unit.entry, kNoCall, 0);
  }
  std::vector<SourceFrame> frames{address < unit.end_of_dropped ? SourceFrame()
                                                                : line_at(unit.entry, address)};
  const std::size_t* innermost = unit.call_at.find(address);
  for (std::size_t next = innermost != nullptr ? *innermost : kNoCall; next != kNoCall;) {
    InlinedCall& call = unit.calls[next];
    frames.back().function = function_name_of(call.entry);
    if (frames.back().function.empty()) frames.pop_back();
    frames.push_back(call_site_of(unit.entry, call.entry));
    next = call.caller;
  }
  return frames;
}

}  // namespace perftally
