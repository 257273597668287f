// Prints the difference between each snapshot and the one before it.
#pragma once

#include <set>

#include "cli/destination.h"
#include "cli/options.h"

namespace perftally {

class Reporter {
 public:
  Reporter(const View& view, bool by_interval, Destination& destination)
      : view_(view), by_interval_(by_interval), destination_(destination) {}

  void print_interval(const RunInfo& run, Snapshot snapshot);
  void print_last(const RunInfo& run, Snapshot snapshot);
  // One that is whole already, as a saved one is.
  void print(const Report& report);

 private:
  void explain_stacks(const RunInfo& run, const Report& report);
  void explain(const EventResult& event);
  void warn_once(const std::string& text);

  const View& view_;
  bool by_interval_;
  Destination& destination_;
  Snapshot previous_;
  bool first_ = true;
  bool warned_of_cuts_ = false;
  std::set<std::string> warned_;
};

}  // namespace perftally
