// Turns the addresses of samples into places in binaries while it follows what each process has
// mapped, and gives those places their names later, when the processes may be gone.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "base/messages.h"
#include "model/profile/code.h"
#include "model/records/records.h"

namespace perftally {

// Calls come from one thread at a time.
class Symbolizer {
 public:
  struct Options {
    // Null in a live run. Otherwise no process is asked. It must outlive the symbolizer.
    const RecordedMachine* recorded = nullptr;
    Naming naming;
  };

  Symbolizer(Options options, Messages messages);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  // Live only: takes the mappings of a process that is running already. Records from just before
  // may still follow.
  void adopt(Pid pid);
  // The same for all of them. A machine's tables would take much memory, so from then on files are
  // read only as far as their samples need.
  void adopt_all();
  // Live only: samples will carry copies of their stacks, so files' unwinding tables are needed.
  void expect_stack_copies();
  // Live only: some CPUs write no records, so a sampled process's mappings are checked in /proc.
  void expect_missing_records();
  // Live only: gets each record as soon as it arrives, which may be long before follow() does, so
  // that a file is opened while it is still there.
  void foresee(const Record& record);
  // Gets the records in time order. It uses births, execs, exits and mappings, and in a live run
  // takes a LostRecord to mean that some of those are missing.
  void follow(const Record& record);

  // Live only: all records up to that time have been followed, and the next sample is of that time.
  void advance(std::uint64_t time_ns);

  // Live only: when poll() is due, by the clock of the records. UINT64_MAX for never.
  std::uint64_t next_poll_ns();
  // Does what is due by that time: reads perf maps, and lets go of what processes no longer use. It
  // calls `before_jit_look` before it looks at a process's perf map, so that samples from before
  // and after can be kept apart. True if memory could be freed once waiting samples are located.
  bool poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_jit_look);

  // The locations of a sample that was taken after the last record followed, innermost first. Never
  // empty, and valid until the next call. They belong to the Code that take_code() gives next. For
  // a sum of samples, `last_ns` is the time of the last.
  std::span<const LocationId> locate(Pid pid, const RawStack& stack, std::uint64_t last_ns = 0);

  // After a failure that lasts: reads and follows nothing more, and gives each further sample one
  // unknown frame.
  void give_up();

  // Names all locations, and begins a new Code.
  Code take_code();
  // Lets go of all files when no more samples will come, and so no more polls.
  void close_files();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
  bool has_given_up_ = false;
};

// The registers that unwinding needs on this machine, as perf_event_attr.sample_regs_user.
std::uint64_t unwinding_registers();

}  // namespace perftally
