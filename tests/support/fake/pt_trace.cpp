#include "support/fake/pt_trace.h"

namespace perftally::test {
namespace {

// The padding is an invalid byte, so a scanner that underestimates the packet's length fails.
std::string pt_packet(std::initializer_list<std::uint8_t> head, std::size_t size) {
  std::string bytes(head.begin(), head.end());
  while (bytes.size() < size) bytes += '\x05';
  return bytes;
}

}  // namespace

PtTrace& PtTrace::raw(std::initializer_list<std::uint8_t> bytes) {
  return raw(std::string(bytes.begin(), bytes.end()));
}

PtTrace& PtTrace::raw(const std::string& bytes) {
  bytes_ += bytes;
  return *this;
}

PtTrace& PtTrace::number(std::uint64_t value, std::size_t size) {
  for (std::size_t byte = 0; byte < size; ++byte) bytes_ += static_cast<char>(value >> 8 * byte);
  return *this;
}

PtTrace& PtTrace::psb(std::uint64_t time) {
  for (int pair = 0; pair < 8; ++pair) raw({0x02, 0x82});
  if (time != 0) tsc(time);
  // CBR and PSBEND.
  return raw({0x02, 0x03, 0x14, 0x00}).raw({0x02, 0x23});
}

PtTrace& PtTrace::tsc(std::uint64_t time) {
  return raw({0x19}).number(time, 7);
}

PtTrace& PtTrace::fup(std::uint64_t address) {
  return raw({0x7d}).number(address, 6);
}

PtTrace& PtTrace::block(unsigned type, const std::map<unsigned, std::uint64_t>& items,
                        std::size_t item_size) {
  raw({0x02, 0x63}).number(type | (item_size == 4 ? 0x80 : 0), 1);
  for (const auto& [id, value] : items) number(id << 3 | 4, 1).number(value, item_size);
  return *this;
}

PtTrace& PtTrace::blocks(const PtRecord& record) {
  std::map<unsigned, std::uint64_t> basic{
      {0, record.address}, {1, record.counters}, {2, record.tsc}};
  std::erase_if(basic, [](const auto& item) { return item.second == 0; });
  block(pt_block::kBasic, basic);
  return block(pt_block::kMemory,
               {{0, 0x7ffc0000}, {1, record.source}, {2, record.latency}, {3, record.transaction}});
}

std::vector<std::string> pt_packets_within_blocks() {
  return {
      pt_packet({0x00}, 1),               // PAD
      pt_packet({0x59}, 2),               // MTC
      pt_packet({0x0b}, 1),               // CYC
      pt_packet({0x0f, 0x05, 0x04}, 3),   // CYC
      pt_packet({0x02, 0x73}, 7),         // TMA
      pt_packet({0x02, 0x03}, 4),         // CBR
      pt_packet({0x02, 0xc3, 0x88}, 11),  // MNT
      pt_packet({0x02, 0x62}, 2),         // EXSTOP
      pt_packet({0x02, 0xe2, 0x3d}, 5),   // EXSTOP and FUP
      pt_packet({0x02, 0x22}, 4),         // PWRE
      pt_packet({0x02, 0xa2}, 7),         // PWRX
  };
}

std::vector<std::string> pt_packets_between_blocks() {
  std::vector<std::string> packets{
      pt_packet({0x04}, 1),         // TNT, with the bits of an item
      pt_packet({0xfe}, 1),         // TNT
      pt_packet({0x02, 0xa3}, 8),   // long TNT
      pt_packet({0x99, 0x01}, 2),   // MODE.Exec
      pt_packet({0x99, 0x21}, 2),   // MODE.TSX
      pt_packet({0x02, 0x43}, 8),   // PIP
      pt_packet({0x02, 0xc8}, 7),   // VMCS
      pt_packet({0x02, 0x83}, 2),   // TraceStop
      pt_packet({0x02, 0x12}, 6),   // PTW
      pt_packet({0x02, 0x92}, 6),   // PTW
      pt_packet({0x02, 0x32}, 10),  // PTW
      pt_packet({0x02, 0xb2}, 10),  // PTW
      pt_packet({0x02, 0xc2}, 10),  // MWAIT
      pt_packet({0x02, 0x13}, 4),   // CFE
      pt_packet({0x02, 0x53}, 11),  // EVD
  };
  const std::map<unsigned, std::size_t> sizes{{0, 1}, {1, 3}, {2, 5}, {3, 7}, {4, 7}, {6, 9}};
  // TIP.PGD, TIP, TIP.PGE and FUP.
  for (const unsigned kind : {0x01U, 0x0dU, 0x11U, 0x1dU})
    for (const auto& [form, size] : sizes)
      packets.push_back(pt_packet({static_cast<std::uint8_t>(form << 5 | kind)}, size));
  return packets;
}

}  // namespace perftally::test
