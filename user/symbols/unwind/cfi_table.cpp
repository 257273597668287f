#include "symbols/unwind/cfi_table.h"

#include <array>
#include <cstdlib>

#include "symbols/elf/elf_limits.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxCachedRows = 1 << 16;
constexpr int kDwarfRegisters = 33;

std::optional<CfiRow> find_cfi_row(Dwarf_CFI* table, std::uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  CfiRow row;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &row.is_signal);
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || dwarf_frame_cfa(frame, &steps, &count) != 0) return std::nullopt;
  row.return_register = static_cast<unsigned>(return_register);
  row.cfa.assign(steps, steps + count);
  for (int number = 0; number < kDwarfRegisters; ++number) {
    std::array<Dwarf_Op, 3> buffer{};
    if (dwarf_frame_register(frame, number, buffer.data(), &steps, &count) != 0)
      return std::nullopt;
    if (count > 0) row.saved.push_back({static_cast<unsigned>(number), {steps, steps + count}});
    // Only the return register counts: libdw also calls registers such as rbx undefined when a
    // function merely leaves them alone.
    if (count == 0 && steps != nullptr && number == return_register) row.is_outermost = true;
  }
  return row;
}

}  // namespace

CfiTable::CfiTable(std::optional<ElfFile> file,
                   std::function<std::unique_ptr<DwarfFile>()> read_debug_frames)
    : file_(std::move(file)), read_debug_frames_(std::move(read_debug_frames)) {
  if (!file_) return;
  // Read the section here, where running out of memory throws.
  const ElfFile::Section* frames = file_->section(".eh_frame");
  if (frames != nullptr) ElfFile::data_of(*frames);
  require_libdw_headroom();
  // Without that section, libdw uses the segments, and may read to the end of the file.
  if (frames != nullptr || is_backed_by_data(*file_, file_->size()))
    eh_frames_.reset(dwarf_getcfi_elf(file_->get()));
  if (!file_->finish_reading()) eh_frames_.reset();
}

const CfiRow* CfiTable::at(std::uint64_t address) {
  if (known_.size() >= kMaxCachedRows) known_.clear();
  const auto [found, is_new] = known_.try_emplace(address);
  std::optional<CfiRow>& row = found->second;
  if (is_new) row = find_cfi_row(eh_frames_.get(), address);
  if (is_new && !row) {
    if (read_debug_frames_) debug_frames_ = std::exchange(read_debug_frames_, nullptr)();
    if (debug_frames_) row = find_cfi_row(dwarf_getcfi(debug_frames_->get()), address);
  }
  return row ? &*row : nullptr;
}

}  // namespace perftally
