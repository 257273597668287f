// Lets what the Symbolizer learns about live processes flow back to BPF. An engine implements this
// interface and writes its own maps, so this layer never includes libbpf.
#pragma once

#include <memory>

#include "model/records/records.h"

namespace perftally {

class Binary;

// The Symbolizer calls the observer as soon as a record arrives, before the samples of that time
// are located.
class ProcessObserver {
 public:
  virtual ~ProcessObserver() = default;

  // The process has mapped code. `binary` is null for JIT code, and is the same object for all
  // mappings of one version of a file. A mapping that is read from /proc may be reported again.
  virtual void on_mapping(Pid /*pid*/, const MappingRecord& /*mapping*/,
                          const std::shared_ptr<Binary>& /*binary*/) {}
  // The new process starts with its parent's mappings, which are not reported again.
  virtual void on_fork(Pid /*parent*/, Pid /*child*/) {}
  // The process has lost all its mappings.
  virtual void on_exec(Pid /*pid*/) {}
  // The process's main thread has exited. In rare programs, other threads keep running.
  virtual void on_exit(Pid /*pid*/) {}

  // The process's perf map is about to be read. A JIT compiler replaces code without a mapping, so
  // earlier and later samples must not be added up, even if their addresses are equal.
  virtual void before_jit_poll(Pid /*pid*/) {}
};

}  // namespace perftally
