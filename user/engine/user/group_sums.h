// Reads the open groups of the `user` engine with read(), and adds up their deltas by CPU.
#pragma once

#include <map>
#include <vector>

#include "perf/group.h"

namespace perftally {

class GroupSums {
 public:
  // For each CPU, a tally for each event. Groups that follow their thread are under kAnyCpu.
  using ByCpu = std::map<Cpu, std::vector<Tally>>;

  explicit GroupSums(const Plan& plan) : plan_(plan), totals_(plan.events.size()) {}

  // Reads the groups, and returns the deltas since the last call, including those of closed groups.
  ByCpu read(std::vector<OpenGroup>& groups);
  // Takes the last counts of the CPU's groups, and closes them.
  void close_cpu(Cpu cpu, std::vector<OpenGroup>& groups);

  const std::vector<Tally>& totals() const { return totals_; }
  std::uint64_t failed_reads() const { return failed_reads_; }
  // The events of the groups that the last read() failed to read.
  const std::vector<std::size_t>& unread_events() const { return unread_events_; }
  std::uint64_t lost_records() const { return lost_records_; }

 private:
  void add_reading(OpenGroup& group, ByCpu& sums);
  void correct_enabled_times(const std::vector<OpenGroup>& groups, ByCpu& sums) const;

  const Plan& plan_;
  ByCpu closed_;
  ByCpu taken_;
  std::vector<Tally> totals_;
  std::uint64_t failed_reads_ = 0;
  std::vector<std::size_t> unread_events_;
  std::uint64_t lost_records_ = 0;
  std::uint64_t lost_by_closed_ = 0;
};

}  // namespace perftally
