// Builds a report with a profile from a list of stacks, for the tests of the HTML page.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/report.h"

namespace perftally::test {

class ProfileBuilder {
 public:
  // One for each event that has a column.
  using Counts = std::vector<std::uint64_t>;

  // Each event gets the next column, unless it is not counted. A sample stands for `period`.
  ProfileBuilder(std::vector<EventInfo> events, std::uint64_t period, Keys keys = {.thread = true});

  // What follows goes to this row.
  void begin_row(RowLabel label);
  void begin_thread(int pid, int tid, std::string_view comm);

  // Outermost first. A name that begins with "sys_" is in the kernel, and one with "js:" is JIT
  // code.
  StackId stack(const std::vector<std::string>& names);
  void add(StackId stack, const Counts& counts);
  void add(const std::vector<std::string>& names, const Counts& counts) {
    add(stack(names), counts);
  }
  // Adds weighted samples of the first event. They add no counts.
  void add_weights(StackId stack, MemoryLevel level, std::uint64_t word, int samples);
  void add_uncovered(const Counts& counts);
  void add_unattributed(const Counts& counts);

  LocationId location(const std::string& name);
  Profile& profile() { return *snapshot_.profile; }
  Report finish(std::string subject);

 private:
  std::size_t row() const { return snapshot_.rows.size() - 1; }

  RunInfo run_;
  std::uint64_t period_;
  Snapshot snapshot_;
  std::map<std::string, LocationId> locations_;
};

}  // namespace perftally::test
