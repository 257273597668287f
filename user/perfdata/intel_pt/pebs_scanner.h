// Finds the PEBS records in one ring's Intel PT packets. Its state has a fixed size.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "perfdata/intel_pt/pt_packets.h"

namespace perftally {

// The items of a PEBS record that accounting needs. What the record lacks is 0.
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

  // Takes pieces of any size. It reads nothing before the first PSB.
  void scan(std::span<const std::byte> piece, const Emit& emit);

  // Each of these says how the next bytes relate to those so far.
  // They follow on, once `padding` zeros are taken back. False if there were not so many.
  bool resume(std::uint64_t padding);
  // Some are missing in between.
  void skip_gap();
  // They may repeat some, whose records must not come out again.
  void begin_snapshot();

  // Overflows, gaps, unreadable stretches and torn records.
  std::uint64_t lost() const { return now_.lost; }
  bool is_inside_record() const { return now_.stage > Stage::kBetweenRecords; }

 private:
  enum class Stage : std::uint8_t { kSeekingPsb, kBetweenRecords, kInBlock, kAwaitingFup };

  // Where a record is in the trace, in terms that are the same in every snapshot.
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
    std::array<std::uint8_t, kLongestPtPacket> packet{};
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

  State now_;
  // The zeros that the bytes so far end with may turn out to be padding, even within a packet.
  State before_zeros_;
  std::uint64_t zeros_ = 0;

  // Of the last record that came out.
  Mark last_mark_;
  std::uint64_t last_tsc_ = 0;
  bool may_repeat_ = false;
};

}  // namespace perftally
