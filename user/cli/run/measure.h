// Runs one measurement for `record` or `check`: launches the command, counts, and prints.
#pragma once

#include "cli/options/options.h"
#include "engine/engine.h"

namespace perftally {

// For `check`, which prints something else than the last snapshot.
struct FinishHook {
  CheckCapture* capture = nullptr;
  std::function<void(const RunInfo&, Snapshot, Destinations&)> on_finish;
};

// Returns the exit status.
int measure(const MeasureOptions& options, const FinishHook& finish_hook = {});

}  // namespace perftally
