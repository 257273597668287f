// Runs a live `check` inside the test process, so that a test can corrupt one source of counts
// before they are compared.
#pragma once

#include <linux/perf_event.h>

#include "commands/check/live/cross_check.h"
#include "perf/file_format.h"
#include "support/process.h"

namespace perftally::test {

struct CheckedRun {
  // With `whole_machine`, the command only sets the length of the run.
  CheckedRun(const std::string& events, const Words& command, bool whole_machine = false);

  // Edits each perf_event_attr in the captured records, so that the decoder misreads them.
  void misdescribe(const std::function<void(perf_event_attr&)>& change);

  std::vector<Finding> disagreements() const;

  Witness witness;
  Report bpf;
};

}  // namespace perftally::test
