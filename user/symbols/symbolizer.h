// The entry point of this layer. The Symbolizer tracks each process's mappings, converts sampled
// addresses to offsets in binaries at once, and looks up their symbols later, when the processes
// may have exited.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "base/messages.h"
#include "model/profile/location_table.h"
#include "model/records/records.h"

namespace perftally {

// Calls come from one thread at a time.
class Symbolizer {
 public:
  struct Options {
    // Null in a live run. For a recording, /proc is never read. It must outlive the symbolizer.
    const RecordedMachine* recorded = nullptr;
    SymbolizeOptions symbolize_options;
  };

  Symbolizer(Options options, Messages messages);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  // Live only: reads the mappings of a process that is already running. Records from just before
  // the call may still arrive.
  void add_running_process(Pid pid);
  // Does the same for all processes. The tables of a whole machine would take much memory, so from
  // then on only the symbols that samples need are read.
  void add_running_processes();
  // Live only: samples will carry copies of their stacks, so call frame information is needed too.
  void expect_stack_copies();
  // Live only: some CPUs write no records, so a sampled process's mappings are checked in /proc.
  void expect_missing_records();
  // Live only: call this for each record as soon as it arrives, which may be long before
  // apply_record(). It opens a mapped file while the file still exists.
  void prefetch(const Record& record);
  // Call this for each record, in time order. It uses forks, execs, exits and mappings. In a live
  // run, a LostRecord means that some of those are missing.
  void apply_record(const Record& record);

  // Live only: all records up to `time_ns` have been applied, and the next sample has that time.
  void advance(std::uint64_t time_ns);

  // Live only: returns when poll() is next due, on the clock of the records. UINT64_MAX means
  // never.
  std::uint64_t next_poll_ns();
  // Does the work that is due by `due_ns`: reads perf maps, and releases the files that processes
  // no longer use. It calls `before_jit_poll` before it checks a process's perf map, so that the
  // caller can separate earlier samples from later ones. Returns true if memory could be freed once
  // the waiting samples have been located.
  bool poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_jit_poll);

  // Returns the locations of a sample taken after the last applied record, innermost first. The
  // result is never empty, and is valid until the next call. Its ids refer to the next result of
  // symbolize_pending(). For several samples with one stack, `last_ns` is the time of the last.
  std::span<const LocationId> locate(Pid pid, const RawStack& stack, std::uint64_t last_ns = 0);

  // Call this after a persistent failure. The symbolizer then reads no more files, ignores records,
  // and gives each sample one unknown frame.
  void disable();

  // Symbolizes all locations, and starts a new table.
  LocationTable symbolize_pending();
  // Closes all files. Call it when no more samples or polls will come.
  void close_files();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
  bool is_disabled_ = false;
};

// Returns the registers that unwinding needs on this machine, as perf_event_attr.sample_regs_user.
std::uint64_t unwind_register_mask();

}  // namespace perftally
