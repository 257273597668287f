// The steps that `record` and `check` share: open the outputs, launch the command, count, and print
// the results before or after the command has ended.
#pragma once

#include "cli/run/run.h"

namespace perftally {

class Measurement {
 public:
  // Opens the outputs and the session, but starts nothing. The arguments must outlive this object.
  explicit Measurement(const MeasureOptions& options, CheckCapture* capture = nullptr);

  Run& run() { return *run_; }
  Destinations& destinations() { return destinations_; }

  // Starts the run, passes its last snapshot to `print`, and returns the exit status. If `wait` is
  // set, it is called in place of Run::run_schedule(). If a stop signal is already pending, neither
  // `print` nor `wait` is called. Throws ReportedError if the session or an output has failed.
  int run_and_print(const std::function<void(Snapshot)>& print,
                    const std::function<Waiter::Wake()>& wait = nullptr);

 private:
  const MeasureOptions& options_;
  // Opened before `launcher_` blocks signals. See Destinations.
  Destinations destinations_;
  Launcher launcher_;
  // Always set after construction.
  std::optional<Run> run_;
};

}  // namespace perftally
