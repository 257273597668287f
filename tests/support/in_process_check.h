// Runs a live `check` inside the test process, so that a test can corrupt one source of counts
// before they are compared.
#pragma once

#include <linux/perf_event.h>

#include "commands/check/live/cross_check.h"
#include "perf/file_format.h"
#include "support/process.h"

namespace perftally::test {

struct InProcessCheck {
  // With `whole_machine`, the command only sets the length of the run.
  InProcessCheck(const std::string& events, const Words& command, bool whole_machine = false);

  // Edits each perf_event_attr in the captured records, so that the decoder misreads them.
  void edit_recorded_attrs(const std::function<void(perf_event_attr&)>& change);

  std::vector<Finding> disagreements() const;

  CheckCapture capture;
  Report bpf;
};

}  // namespace perftally::test
