// The entry point of perfdata/: reads a perf.data file, pipe or directory, and yields decoded
// records in time order. `report` and `check` use it.
//
// FileSet and FileInput read the bytes, and RecordStream splits them into records. Recording stores
// perf's own records and features in a PerfDataInfo, and passes the kernel's records to
// OrderedRecords, which sorts and decodes them.
#pragma once

#include <set>

#include "base/messages.h"
#include "model/report.h"
#include "perfdata/file_header.h"
#include "perfdata/ordering/ordered_records.h"
#include "perfdata/record_stream.h"

namespace perftally {

struct Progress {
  std::uint64_t bytes = 0;
  // From 0 to 1. Empty for a pipe.
  std::optional<double> done;
};

class Recording {
 public:
  // Called often during reading. Returning false stops the reading.
  using Watch = std::function<bool(const Progress&)>;

  // Reads nothing yet. `memory` limits the bytes of records that are buffered for sorting.
  explicit Recording(FileSet files, std::size_t memory = TimeQueue::kDefaultMemoryBytes)
      : files_(std::move(files)), memory_(memory) {}

  const std::string& name() const { return files_.name(); }
  // For a file, this is complete before the first record. For a pipe, it grows during reading.
  const PerfDataInfo& file_info() const { return file_info_; }
  // Whether the event's data is a hardware trace, and not samples.
  bool is_trace(const FileEvent& event) const { return event.attr.type == trace_pmu_; }

  void watch(Watch watch) { watch_ = std::move(watch); }
  // Also deliver the kernel's records that accounting does not need.
  void keep_other_records() { keeps_others_ = true; }

  // Also decode mappings and stacks, and read what symbolization needs to know about the machine.
  void keep_code() { file_info_.with_code = true; }

  // Lets the caller peek at the file before read(). The caller must not advance it.
  FileInput& first_input();
  // Call this once. Throws if the file is corrupt, which includes `consume` throwing Malformed.
  void read(const OrderedRecords::Consume& consume, const Messages& messages);

  const ReadWarnings& warnings() const { return warnings_; }

 private:
  bool on_progress();
  void read_stream(FileInput& input, std::optional<std::uint64_t> end, const Messages& messages);
  void take(const RawRecord& raw, RecordStream& stream);
  void take_tool_record(const RawRecord& raw, RecordStream& stream);
  void take_pipe_feature(Cursor body);
  void take_tracing_data(Cursor body, RecordStream& stream);
  void take_trace_info(Cursor body);
  void take_trace(Cursor body, RecordStream& stream);
  void warn_if_truncated(const Messages& messages);
  void warn_of_skipped(const Messages& messages) const;

  FileSet files_;
  std::size_t memory_;
  FileInput* first_input_ = nullptr;
  Watch watch_;
  bool keeps_others_ = false;
  PerfDataInfo file_info_;
  FileHeader header_;
  // These two are set while read() runs.
  const OrderedRecords::Consume* consume_ = nullptr;
  OrderedRecords* ordered_ = nullptr;

  // For a file with a hardware trace: its type in PERF_RECORD_AUXTRACE_INFO, and its PMU's type.
  std::optional<std::uint32_t> trace_kind_;
  std::optional<std::uint64_t> trace_pmu_;
  bool stopped_ = false;
  ReadWarnings warnings_;
  std::set<std::uint32_t> skipped_types_;
};

}  // namespace perftally
