#include "perfdata/intel_pt/pebs_fields.h"

namespace perftally {
namespace {

constexpr std::uint64_t hit_in(std::uint64_t level) {
  return PERF_MEM_S(LVL, HIT) | level << PERF_MEM_LVLNUM_SHIFT;
}

constexpr std::uint64_t level_of_pebs_source(std::uint64_t code) {
  constexpr std::uint64_t kRemote = PERF_MEM_S(REMOTE, REMOTE);
  switch (code) {
    case 0x0:
      return PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVLNUM, L3);
    case 0x1:
      return hit_in(PERF_MEM_LVLNUM_L1);
    case 0x2:
      return hit_in(PERF_MEM_LVLNUM_LFB);
    case 0x3:
      return hit_in(PERF_MEM_LVLNUM_L2);
    case 0x9:
      return hit_in(PERF_MEM_LVLNUM_L3) | kRemote;
    case 0xa:
      return hit_in(PERF_MEM_LVLNUM_RAM);
    // Gracemont and Crestmont, which have these events, differ on these two.
    case 0xb:
    case 0xc:
      return 0;
    case 0xd:
      return hit_in(PERF_MEM_LVLNUM_RAM) | kRemote;
    case 0xe:
      return hit_in(PERF_MEM_LVLNUM_NA) | PERF_MEM_S(LVL, IO);
    case 0xf:
      return hit_in(PERF_MEM_LVLNUM_NA) | PERF_MEM_S(LVL, UNC);
    default:
      return hit_in(PERF_MEM_LVLNUM_L3);
  }
}

}  // namespace

std::uint64_t pebs_weight(const PebsItems& items, const perf_event_attr& attr) {
  // No access takes 2^32 cycles, so upper bits mean the layout with two latencies: bits 47:32 are
  // `weight`, and bits 15:0 are `ins_lat`.
  const bool has_two = items.latency >> 32 != 0;
  std::uint64_t access = has_two ? items.latency >> 32 & 0xffff : items.latency;
  const std::uint64_t instruction = has_two ? items.latency & 0xffff : 0;
  // The low half is the cycles that a transaction took.
  if (access == 0) access = items.transaction & 0xffffffff;

  if ((attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0) return access | instruction << 32;
  return (attr.sample_type & PERF_SAMPLE_WEIGHT) != 0 ? access : 0;
}

std::uint64_t pebs_data_source(const PebsItems& items, const perf_event_attr& attr) {
  // Memory levels are decoded only for these two events of Atom cores.
  constexpr std::uint64_t kLoadLatency = 0x05d0;
  constexpr std::uint64_t kStoreLatency = 0x06d0;
  const std::uint64_t code = attr.type == PERF_TYPE_RAW ? attr.config & 0xffff : 0;
  if ((attr.sample_type & PERF_SAMPLE_DATA_SRC) == 0 || !items.source) return 0;
  if (code != kLoadLatency && code != kStoreLatency) return 0;
  return (code == kLoadLatency ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
         level_of_pebs_source(*items.source & 0xf);
}

}  // namespace perftally
