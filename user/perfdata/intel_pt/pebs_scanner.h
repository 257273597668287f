// Finds the PEBS records in the Intel PT packets of one AUX ring buffer, using a fixed amount of
// memory.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "perfdata/intel_pt/pt_packets.h"

namespace perftally {

// The items of a PEBS record that accounting needs. Missing items are 0.
struct PebsItems {
  std::uint64_t address = 0;
  // A bit for each hardware counter that the record is a sample of.
  std::uint64_t counters = 0;
  std::uint64_t tsc = 0;
  std::uint64_t latency = 0;
  std::uint64_t transaction = 0;
  std::optional<std::uint64_t> source;
  // The low 56 bits of the TSC, from the last packet that gave them.
  std::uint64_t trace_tsc = 0;

  bool operator==(const PebsItems&) const = default;
};

class PebsScanner {
 public:
  using Emit = std::function<void(const PebsItems&)>;

  // Accepts pieces of any size. Everything before the first PSB (synchronization packet) is
  // skipped.
  void scan(std::span<const std::byte> piece, const Emit& emit);

  // Call one of the next three at the start of each buffer, to say how it relates to the last one.
  //
  // The buffer continues the last one, without its `padding` trailing zeros. Returns false if the
  // last one had fewer zeros.
  bool resume(std::uint64_t padding);
  // Bytes are missing between the two buffers.
  void skip_gap();
  // The buffer may overlap the last one. Records that were already emitted are skipped, provided
  // that the trace has timestamps.
  void begin_snapshot();

  // Counts overflows, gaps, undecodable ranges and incomplete records, each of which adds 1,
  // however many records it held. After a gap or undecodable bytes, scanning resumes at the next
  // PSB.
  std::uint64_t lost() const { return state_.lost; }
  bool is_inside_record() const { return state_.stage > Stage::kBetweenRecords; }

 private:
  enum class Stage : std::uint8_t { kSeekingPsb, kBetweenRecords, kInBlock, kAwaitingFup };

  // A record's position in the trace, in a form that is the same in every AUX snapshot.
  struct Mark {
    std::uint64_t psb_tsc = 0;
    std::uint64_t records_since_psb = 0;
  };

  struct State {
    Stage stage = Stage::kSeekingPsb;
    std::uint8_t psb_bytes = 0;
    std::uint8_t packet_bytes = 0;
    std::uint8_t block_type = 0;
    std::uint8_t item_size = 0;
    std::array<std::uint8_t, kMaxPtPacketBytes> packet{};
    PtShape shape;
    PebsItems items;
    std::uint64_t address = 0;
    std::uint64_t tsc = 0;
    Mark mark;
    std::uint64_t lost = 0;
  };

  void take_byte(std::uint8_t byte, const Emit& emit);
  bool completes_psb(std::uint8_t byte);
  void take_packet(PtKind kind, std::span<const std::uint8_t> packet, const Emit& emit);
  void take_item(unsigned id, std::uint64_t value);
  void end_record(const Emit& emit);
  bool is_repeat() const;
  void restart();

  State state_;
  // Trailing zeros may turn out to be padding, even within a packet, so this saves the state before
  // them, to which resume() can roll back.
  State before_zeros_;
  std::uint64_t zeros_ = 0;

  // The position and TSC of the last record that was emitted.
  Mark last_mark_;
  std::uint64_t last_tsc_ = 0;
  bool may_repeat_ = false;
};

}  // namespace perftally
