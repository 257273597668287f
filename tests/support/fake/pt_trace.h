// Writes Intel PT packets, with no code of the product's scanner.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

namespace perftally::test {

namespace pt_block {
inline constexpr unsigned kRegisters = 1, kBasic = 4, kMemory = 5, kBranches = 8, kVectors = 16;
}

struct PtRecord {
  // With 0 the item is left out.
  std::uint64_t tsc = 0;
  std::uint64_t latency = 0;
  std::uint64_t counters = 1;
  std::uint64_t transaction = 0;
  std::uint64_t source = 1;
  std::uint64_t address = 0x401000;
};

constexpr std::uint64_t two_latencies(std::uint64_t access, std::uint64_t instruction) {
  return access << 32 | instruction;
}

class PtTrace {
 public:
  PtTrace& raw(std::initializer_list<std::uint8_t> bytes);
  PtTrace& raw(const std::string& bytes);
  // Writes the packets from PSB to PSBEND. A time of 0 leaves out the TSC packet.
  PtTrace& psb(std::uint64_t time);
  PtTrace& tsc(std::uint64_t time);
  PtTrace& fup(std::uint64_t address);
  PtTrace& overflow() { return raw({0x02, 0xf3}); }

  // `items` maps each item's id to its value.
  PtTrace& block(unsigned type, const std::map<unsigned, std::uint64_t>& items,
                 std::size_t item_size = 8);
  PtTrace& end() { return raw({0x02, 0x33}); }
  PtTrace& end_at(std::uint64_t address) { return raw({0x02, 0xb3}).fup(address); }
  // Writes a PEBS record without its end packet.
  PtTrace& blocks(const PtRecord& record);
  PtTrace& pebs(const PtRecord& record) { return blocks(record).end(); }

  const std::string& str() const { return bytes_; }

 private:
  PtTrace& number(std::uint64_t value, std::size_t size);

  std::string bytes_;
};

// These return one of each packet that may come between a block's items, and one of each other
// packet that is not part of a PEBS record.
std::vector<std::string> pt_packets_within_blocks();
std::vector<std::string> pt_packets_between_blocks();

}  // namespace perftally::test
