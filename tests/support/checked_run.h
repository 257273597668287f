// A checked run inside the test, so that a fault can be put into one side before the judging.
#pragma once

#include <linux/perf_event.h>

#include "commands/check/live/cross_check.h"
#include "perf/file_format.h"
#include "support/process.h"

namespace perftally::test {

struct CheckedRun {
  // With `whole_machine`, the command only sets the length of the run.
  CheckedRun(const std::string& events, const Words& command, bool whole_machine = false);

  // Changes what the decoder is told of every event.
  void misdescribe(const std::function<void(perf_event_attr&)>& change);

  std::vector<Finding> disagreements() const;

  Witness witness;
  Report bpf;
};

}  // namespace perftally::test
