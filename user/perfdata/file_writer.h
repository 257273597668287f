// Writes a perf.data file, into a temporary file.
#pragma once

#include "base/scratch_file.h"
#include "perf/file_format.h"
#include "perfdata/file_facts.h"

namespace perftally {

class FileWriter {
 public:
  // The events' samples begin with PERF_SAMPLE_IDENTIFIER.
  FileWriter(std::vector<FileEvent> events, Topology topology);

  // A whole record, with its header.
  void add(Bytes record);
  void add(std::uint32_t type, std::uint16_t misc, std::string_view body);
  // Every ring has been emptied once more.
  void end_round();

  ScratchFile finish() &&;

 private:
  void flush();

  std::vector<FileEvent> events_;
  Topology topology_;
  ScratchFile file_;
  FileSection attrs_;
  std::string pending_;
  bool round_has_records_ = false;
};

}  // namespace perftally
