// What the two BPF engines share: the programs, their per-CPU counters, the targets and the maps.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.h"
#include "engine/map_reader.h"
#include "loader/tally_program.h"
#include "perf/group.h"

namespace perftally {

class BpfEngine : public Engine {
 public:
  void start() override;
  void stop() override;
  std::vector<int> wake_fds() const override { return {wake_fd_}; }
  void collect() override { reader_.collect(); }
  Totals read() override { return reader_.read(); }

 protected:
  // Loads the programs. They read the events in `inherited`, a set of indexes, from each thread's
  // own copies, and the others from per-CPU counters. `event_ids` is how many ids they may be
  // given.
  BpfEngine(const EngineSetup& setup, std::uint64_t inherited, std::size_t event_ids);

  // Opens the group's share of the per-CPU counters, which sample if `mode` says so.
  void open_counters(const PlannedGroup& group, const OpenMode& mode);
  // Opens events on every CPU, with the program on those that sample. Returns the new groups.
  std::span<const OpenGroup> open_on_cpus(std::span<const std::size_t> events,
                                          const OpenMode& mode);
  void attach_program(const OpenGroup& group);
  void add_ids(const OpenGroup& group);
  // The hooks must be attached, so that no birth goes unseen.
  void mark_targets();

  const Plan& plan() const { return plan_; }
  TallyProgram& program() { return program_; }
  std::uint64_t switches() const { return reader_.switches(); }
  bool is_inherited(std::size_t event) const { return ((inherited_ >> event) & 1U) != 0; }

 private:
  Plan plan_;
  std::uint64_t inherited_;
  std::vector<OpenGroup> cpu_groups_;
  TallyProgram program_;
  int wake_fd_;
  MapReader reader_;
};

}  // namespace perftally
