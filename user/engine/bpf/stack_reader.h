// Moves stacks from the BPF maps into the ledger. It merges them by time with the side-band
// records, so that each stack is resolved with the mappings that its process had when it was
// sampled.
#pragma once

#include <array>

#include "engine/bpf/label_reader.h"
#include "engine/sideband_reader.h"
#include "model/ledger.h"

namespace perftally {

class StackReader : private ProcessObserver {
 public:
  StackReader(TallyProgram& program, Ledger& ledger, const Plan& plan, Symbolizer& symbolizer);
  StackReader(const StackReader&) = delete;
  StackReader& operator=(const StackReader&) = delete;
  ~StackReader() override { sideband_.symbolizer().set_observer(nullptr); }

  SidebandReader& sideband() { return sideband_; }
  const SidebandReader& sideband() const { return sideband_; }
  // Starts reading side-band records on a CPU that has come online.
  void watch(Cpu cpu);

  // Empties the inactive bank. Every CPU must have switched away from it after `until_ns`.
  void take(unsigned bank, std::uint64_t until_ns, LabelReader& labels);

 private:
  struct Entry {
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
    Thread thread;
    Cpu cpu{};
    MemoryLevel level{};
    std::array<pt_segment, PT_MAX_SEGMENTS> segments{};
    std::vector<std::uint64_t> frames;
    std::vector<StackDelta> shares;
    std::unique_ptr<Weights> weights;
  };

  Entry copy(const pt_stack_key& key, std::span<const __u64> frames, const pt_stack& stack,
             const Thread& thread) const;
  void add(const Entry& entry);
  void register_rings();
  void before_jit_poll(Pid pid) override { program_.split_stacks_of(pid); }

  TallyProgram& program_;
  Ledger& ledger_;
  std::size_t events_;
  std::size_t weight_fields_;
  bool has_callers_;
  SidebandReader sideband_;
  std::unordered_set<int> registered_rings_;
  // Entries after `until_ns`. They wait, because the other bank may hold older ones.
  std::vector<Entry> pending_;
  std::uint64_t entries_added_ = 0;
};

}  // namespace perftally
