#include "perfdata/intel_pt/pt_packets.h"

#include <array>

namespace perftally {
namespace {

using enum PtKind;

constexpr unsigned kSignExtendedAddress = 3;

// Classifies a packet that begins with 0x02.
PtShape escaped_shape(std::span<const std::uint8_t> head) {
  if (head.size() < 2) return {kUndecided};
  switch (head[1]) {
    case 0x63:
      return {kBlockBegin, 3};
    case 0x33:
      return {kBlockEnd, 2};
    case 0xb3:
      return {kBlockEndBeforeFup, 2};
    case 0xf3:
      return {kOverflow, 2};
    case 0x62:  // EXSTOP
    case 0xe2:
      return {kTimingOrPower, 2};
    case 0x03:  // CBR
    case 0x22:  // PWRE
      return {kTimingOrPower, 4};
    case 0x73:  // TMA
    case 0xa2:  // PWRX
      return {kTimingOrPower, 7};
    case 0xc3:  // MNT
      if (head.size() < 3) return {kUndecided};
      return head[2] == 0x88 ? PtShape{kTimingOrPower, 11} : PtShape{};
    case 0x23:  // PSBEND
    case 0x82:  // PSB
    case 0x83:  // TraceStop
      return {kOther, 2};
    case 0x13:  // CFE
      return {kOther, 4};
    case 0x12:  // PTW of 4 bytes
    case 0x92:
      return {kOther, 6};
    case 0xc8:  // VMCS
      return {kOther, 7};
    case 0x43:  // PIP
    case 0xa3:  // long TNT
      return {kOther, 8};
    case 0x32:  // PTW of 8 bytes
    case 0xb2:
    case 0xc2:  // MWAIT
      return {kOther, 10};
    case 0x53:  // EVD
      return {kOther, 11};
    default:
      return {};
  }
}

// Each byte of a CYC has a bit that says whether another follows.
PtShape cycles_shape(std::span<const std::uint8_t> head) {
  constexpr std::size_t kMaxCycBytes = 10;
  for (std::size_t index = 0; index < head.size(); ++index)
    if ((head[index] & (index == 0 ? 4 : 1)) == 0) return {kTimingOrPower, index + 1};
  return {head.size() < kMaxCycBytes ? kUndecided : kInvalid};
}

PtShape address_shape(PtKind kind, std::uint8_t first) {
  constexpr std::array<std::size_t, 8> kSizes{1, 3, 5, 7, 7, 0, 9, 0};
  const std::size_t size = kSizes[first >> 5];
  return {size == 0 ? kInvalid : kind, size};
}

}  // namespace

PtShape shape_of_packet(std::span<const std::uint8_t> head, std::size_t item_size) {
  const std::uint8_t first = head[0];
  switch (first) {
    case 0x00:  // PAD
      return {kTimingOrPower, 1};
    case 0x02:
      return escaped_shape(head);
    case 0x19:
      return {kTsc, 8};
    case 0x59:  // MTC
      return {kTimingOrPower, 2};
    case 0x99:  // MODE
      if (head.size() < 2) return {kUndecided};
      return head[1] < 0x40 ? PtShape{kOther, 2} : PtShape{};
    default:
      break;
  }
  if (item_size != 0 && (first & 7) == 4) return {kBlockItem, 1 + item_size};
  if ((first & 1) == 0) return {kOther, 1};  // short TNT
  if ((first & 3) == 3) return cycles_shape(head);
  switch (first & 0x1f) {
    case 0x1d:
      return address_shape(kFup, first);
    case 0x01:
    case 0x0d:
    case 0x11:
      return address_shape(kTip, first);
    default:
      return {};
  }
}

std::uint64_t payload_of_packet(std::span<const std::uint8_t> packet) {
  std::uint64_t value = 0;
  for (std::size_t index = packet.size() - 1; index > 0; --index)
    value = value << 8 | packet[index];
  return value;
}

std::uint64_t address_of_packet(std::span<const std::uint8_t> packet, std::uint64_t last) {
  const std::uint64_t low = payload_of_packet(packet);
  const std::size_t bits = 8 * (packet.size() - 1);
  if (bits == 64) return low;
  if (packet[0] >> 5 == kSignExtendedAddress) last = (low >> 47) != 0 ? ~std::uint64_t{0} : 0;
  return last >> bits << bits | low;
}

}  // namespace perftally
