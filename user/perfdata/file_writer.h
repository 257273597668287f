// Writes a perf.data file into a temporary file. `check` stores its ring buffer records this way.
#pragma once

#include "base/temp_file.h"
#include "perf/file_format.h"
#include "perfdata/perf_data_info.h"

namespace perftally {

class FileWriter {
 public:
  // The events' samples must begin with PERF_SAMPLE_IDENTIFIER.
  FileWriter(std::vector<FileEvent> events, Topology topology);

  // Adds a whole record, including its header.
  void add(Bytes record);
  void add(std::uint32_t type, std::uint16_t misc, std::string_view body);
  // Call this after each pass over all ring buffers. It writes PERF_RECORD_FINISHED_ROUND.
  void end_round();

  TempFile finish() &&;

 private:
  void flush();

  std::vector<FileEvent> events_;
  Topology topology_;
  TempFile file_;
  FileSection attrs_;
  std::string pending_;
  bool round_has_records_ = false;
};

}  // namespace perftally
