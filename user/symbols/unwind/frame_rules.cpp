#include "symbols/unwind/frame_rules.h"

#include <array>
#include <cstdlib>

#include "symbols/elf/elf_limits.h"

namespace perftally {
namespace {

constexpr std::size_t kMostKnownRules = 1 << 16;
constexpr int kRegistersWithRules = 33;

std::optional<FrameRule> rule_in(Dwarf_CFI* table, std::uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  FrameRule rule;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal);
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || dwarf_frame_cfa(frame, &steps, &count) != 0) return std::nullopt;
  rule.return_register = static_cast<unsigned>(return_register);
  rule.frame_address.assign(steps, steps + count);
  for (int number = 0; number < kRegistersWithRules; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, number, room.data(), &steps, &count) != 0) return std::nullopt;
    if (count > 0) rule.saved.push_back({static_cast<unsigned>(number), {steps, steps + count}});
    // Only the return register counts: libdw also calls registers such as rbx undefined when a
    // function merely leaves them alone.
    if (count == 0 && steps != nullptr && number == return_register) rule.is_outermost = true;
  }
  return rule;
}

}  // namespace

FrameRules::FrameRules(std::optional<ElfFile> file,
                       std::function<std::unique_ptr<DwarfFile>()> read_debug_frames)
    : file_(std::move(file)), read_debug_frames_(std::move(read_debug_frames)) {
  if (!file_) return;
  // Read the section here, where running out of memory throws.
  const ElfFile::Section* frames = file_->section(".eh_frame");
  if (frames != nullptr) ElfFile::data_of(*frames);
  require_room_for_libdw();
  // Without that section, libdw uses the segments, and may read to the end of the file.
  if (frames != nullptr || justifies(*file_, file_->size()))
    eh_frames_.reset(dwarf_getcfi_elf(file_->get()));
  if (!file_->finish_reading()) eh_frames_.reset();
}

std::optional<FrameRule> FrameRules::find(std::uint64_t address) {
  if (auto rule = rule_in(eh_frames_.get(), address)) return rule;
  if (read_debug_frames_) debug_frames_ = std::exchange(read_debug_frames_, nullptr)();
  return debug_frames_ ? rule_in(dwarf_getcfi(debug_frames_->get()), address) : std::nullopt;
}

const FrameRule* FrameRules::at(std::uint64_t address) {
  if (known_.size() >= kMostKnownRules) known_.clear();
  const auto [found, is_new] = known_.try_emplace(address);
  if (is_new) found->second = find(address);
  return found->second ? &*found->second : nullptr;
}

}  // namespace perftally
