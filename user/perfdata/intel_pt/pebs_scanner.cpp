#include "perfdata/intel_pt/pebs_scanner.h"

#include <algorithm>
#include <tuple>

namespace perftally {
namespace {

constexpr unsigned kRegistersBlock = 1;
constexpr unsigned kBasicBlock = 4;
constexpr unsigned kMemoryBlock = 5;

constexpr unsigned item_key(unsigned block, unsigned id) {
  return block << 8 | id;
}

}  // namespace

void PebsScanner::scan(std::span<const std::byte> piece, const Emit& emit) {
  std::size_t body = piece.size();
  while (body > 0 && piece[body - 1] == std::byte{0}) --body;

  for (const std::byte byte : piece.first(body)) take_byte(static_cast<std::uint8_t>(byte), emit);
  if (body > 0) {
    before_zeros_ = state_;
    zeros_ = 0;
  }
  for (std::size_t index = body; index < piece.size(); ++index) take_byte(0, emit);
  zeros_ += piece.size() - body;
}

bool PebsScanner::resume(std::uint64_t padding) {
  if (padding > zeros_) return false;
  // Zeros can complete a FUP packet, in which case its record has already been emitted.
  if (before_zeros_.stage == Stage::kAwaitingFup && state_.stage != Stage::kAwaitingFup) {
    before_zeros_.stage = Stage::kBetweenRecords;
    before_zeros_.mark = state_.mark;
  }
  state_ = before_zeros_;
  zeros_ -= padding;
  for (std::uint64_t left = std::min<std::uint64_t>(zeros_, kMaxPtPacketBytes); left > 0; --left)
    take_byte(0, [](const PebsItems&) {});
  return true;
}

void PebsScanner::skip_gap() {
  ++state_.lost;
  restart();
}

void PebsScanner::begin_snapshot() {
  may_repeat_ = true;
  restart();
}

void PebsScanner::restart() {
  state_ = {.lost = state_.lost};
  before_zeros_ = state_;
  zeros_ = 0;
}

// No other packets can form a PSB's 16 bytes, so a PSB is found even after a truncated packet.
bool PebsScanner::completes_psb(std::uint8_t byte) {
  if (byte == (state_.psb_bytes % 2 == 0 ? 0x02 : 0x82))
    ++state_.psb_bytes;
  else
    state_.psb_bytes = byte == 0x02 ? 1 : 0;
  return state_.psb_bytes == 16;
}

void PebsScanner::take_byte(std::uint8_t byte, const Emit& emit) {
  if (completes_psb(byte)) {
    state_ = {.stage = Stage::kBetweenRecords, .tsc = state_.tsc, .lost = state_.lost};
    return;
  }
  if (state_.stage == Stage::kSeekingPsb) return;

  state_.packet[state_.packet_bytes++] = byte;
  const std::span<const std::uint8_t> packet(state_.packet.data(), state_.packet_bytes);
  if (packet.size() == 1 || state_.shape.kind == PtKind::kUndecided)
    state_.shape = shape_of_packet(packet, state_.stage == Stage::kInBlock ? state_.item_size : 0);
  if (state_.shape.kind == PtKind::kUndecided || packet.size() < state_.shape.size) return;
  state_.packet_bytes = 0;
  take_packet(state_.shape.kind, packet, emit);
}

void PebsScanner::take_packet(PtKind kind, std::span<const std::uint8_t> packet, const Emit& emit) {
  using enum PtKind;
  if (kind == kFup || kind == kTip) state_.address = address_of_packet(packet, state_.address);
  if (state_.stage == Stage::kAwaitingFup && kind != kTimingOrPower && kind != kTsc)
    end_record(emit);

  const bool in_block = state_.stage == Stage::kInBlock;
  switch (kind) {
    case kTsc:
      state_.tsc = payload_of_packet(packet);
      if (state_.mark.psb_tsc == 0) state_.mark.psb_tsc = state_.tsc;
      break;
    case kBlockBegin:
      if (!in_block) state_.items = {};
      state_.stage = Stage::kInBlock;
      state_.block_type = packet[2] & 0x1f;
      state_.item_size = (packet[2] & 0x80) != 0 ? 4 : 8;
      break;
    case kBlockItem:
      take_item(packet[0] >> 3U, payload_of_packet(packet));
      break;
    case kBlockEnd:
    case kBlockEndBeforeFup:
      if (in_block && kind == kBlockEndBeforeFup && state_.items.address == 0)
        state_.stage = Stage::kAwaitingFup;
      else if (in_block)
        end_record(emit);
      break;
    case kInvalid:
    case kOverflow:
    case kTip:
    case kOther:
      if ((in_block || kind == kInvalid || kind == kOverflow) && !is_repeat()) ++state_.lost;
      state_.stage = kind == kInvalid ? Stage::kSeekingPsb : Stage::kBetweenRecords;
      break;
    default:
      break;
  }
}

void PebsScanner::take_item(unsigned id, std::uint64_t value) {
  PebsItems& items = state_.items;
  switch (item_key(state_.block_type, id)) {
    case item_key(kRegistersBlock, 1):
      // This is the next instruction. The basic block has the one that caused the event.
      if (items.address == 0) items.address = value;
      break;
    case item_key(kBasicBlock, 0):
      items.address = value;
      break;
    case item_key(kBasicBlock, 1):
      items.counters = value;
      break;
    case item_key(kBasicBlock, 2):
      // A 32-bit TSC is useless, because it wraps within seconds.
      if (state_.item_size == 8) items.tsc = value;
      break;
    case item_key(kMemoryBlock, 1):
      items.source = value;
      break;
    case item_key(kMemoryBlock, 2):
      items.latency = value;
      break;
    case item_key(kMemoryBlock, 3):
      items.transaction = value;
      break;
    default:
      break;
  }
}

// Whether an earlier AUX snapshot already covered this position.
bool PebsScanner::is_repeat() const {
  if (!may_repeat_) return false;
  const Mark& mark = state_.mark;
  if (mark.psb_tsc == 0) return state_.items.tsc != 0 && state_.items.tsc <= last_tsc_;
  return std::tie(mark.psb_tsc, mark.records_since_psb) <
         std::tie(last_mark_.psb_tsc, last_mark_.records_since_psb);
}

void PebsScanner::end_record(const Emit& emit) {
  may_repeat_ = is_repeat();
  state_.stage = Stage::kBetweenRecords;
  ++state_.mark.records_since_psb;
  if (may_repeat_) return;

  last_mark_ = state_.mark;
  last_tsc_ = state_.items.tsc;
  if (state_.items.address == 0) state_.items.address = state_.address;
  state_.items.trace_tsc = state_.tsc;
  emit(state_.items);
}

}  // namespace perftally
