// Moves stacks from the BPF maps into the ledger, each by the mappings of its own time.
#pragma once

#include "engine/bpf/label_reader.h"
#include "engine/side_band/mapping_watch.h"
#include "model/ledger.h"

namespace perftally {

class StackReader {
 public:
  StackReader(TallyProgram& program, Ledger& ledger, const Plan& plan, Symbolizer& symbolizer);

  MappingWatch& mappings() { return mappings_; }
  const MappingWatch& mappings() const { return mappings_; }
  // For a CPU that has come online.
  void watch(Cpu cpu);

  // Empties the bank, which no CPU left before `settled_ns` and all have left by now.
  void take(unsigned bank, std::uint64_t settled_ns, LabelReader& labels);

 private:
  struct Entry {
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
    Thread thread;
    Cpu cpu{};
    MemoryLevel level{};
    std::size_t kernel_frames = 0;
    std::vector<std::uint64_t> frames;
    std::vector<StackShare> shares;
    std::unique_ptr<Weights> weights;
  };

  Entry copy(const pt_stack_key& key, std::span<const __u64> frames, const pt_stack& stack,
             const Thread& thread) const;
  void add(const Entry& entry);
  void tell_rings();

  TallyProgram& program_;
  Ledger& ledger_;
  std::size_t events_;
  std::size_t weight_fields_;
  bool has_callers_;
  MappingWatch mappings_;
  std::unordered_set<int> rings_told_;
  // The other bank may hold stacks that are older than these.
  std::vector<Entry> unsettled_;
  std::uint64_t entries_added_ = 0;
};

}  // namespace perftally
