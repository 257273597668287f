// Classifies Intel PT packets and finds their sizes, following volume 3 of Intel's SDM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace perftally {

enum class PtKind : std::uint8_t {
  kInvalid,
  // Too few bytes to tell.
  kUndecided,
  kTsc,
  // An address that belongs to another packet or to an interrupt.
  kFup,
  // The target of a branch.
  kTip,
  kOverflow,
  kBlockBegin,
  kBlockItem,
  kBlockEnd,
  kBlockEndBeforeFup,
  // Padding, timing and power, which may come between a block's items.
  kTimingOrPower,
  // All other packets, which may not appear in a block. A PSB counts as eight of these, of two
  // bytes each.
  kOther,
};

struct PtShape {
  PtKind kind = PtKind::kInvalid;
  // The size of the whole packet, which may exceed the bytes seen so far.
  std::size_t size = 0;
};

inline constexpr std::size_t kMaxPtPacketBytes = 11;

// `head` must not be empty. `item_size` is the size of the open block's items, or 0 outside a
// block, where the same bytes encode branches.
PtShape shape_of_packet(std::span<const std::uint8_t> head, std::size_t item_size);

// Returns the little-endian number in all bytes but the first.
std::uint64_t payload_of_packet(std::span<const std::uint8_t> packet);
// Decodes the address of a kFup or kTip, which omits the upper bytes that it shares with `last`.
std::uint64_t address_of_packet(std::span<const std::uint8_t> packet, std::uint64_t last);

}  // namespace perftally
