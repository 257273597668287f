// Prints the difference between each snapshot and the one before it.
#pragma once

#include "cli/caveats.h"
#include "cli/destination.h"
#include "cli/options.h"

namespace perftally {

class Reporter {
 public:
  Reporter(const View& view, bool by_interval, Destination& destination);

  // Leaves out all up to this snapshot.
  void skip(Snapshot snapshot);
  void print_interval(const RunInfo& run, Snapshot snapshot);
  void print_last(const RunInfo& run, Snapshot snapshot);
  // One that is whole already, as a saved one is.
  void print(const Report& report);

 private:
  const View& view_;
  bool by_interval_;
  Destination& destination_;
  Caveats caveats_;
  Snapshot previous_;
  std::uint64_t skipped_ns_ = 0;
  bool first_ = true;
};

}  // namespace perftally
