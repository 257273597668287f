// Tells the packets of Intel PT apart, by the encodings in volume 3 of Intel's manual.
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
  kAside,
  // The rest, none of which may. A PSB counts as eight of these, of two bytes each.
  kOther,
};

struct PtShape {
  PtKind kind = PtKind::kInvalid;
  // Of the whole packet, which may be more than has been seen.
  std::size_t size = 0;
};

inline constexpr std::size_t kLongestPtPacket = 11;

// `head` is not empty. `item_size` is that of the open block's items, or 0 outside a block, where
// the same bytes mean branches.
PtShape shape_of_packet(std::span<const std::uint8_t> head, std::size_t item_size);

// The number in all bytes but the first.
std::uint64_t payload_of_packet(std::span<const std::uint8_t> packet);
// Of a kFup or a kTip, which leaves out the upper bytes that it shares with the `last` address.
std::uint64_t address_of_packet(std::span<const std::uint8_t> packet, std::uint64_t last);

}  // namespace perftally
