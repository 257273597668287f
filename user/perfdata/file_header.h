// Reads everything in a perf.data file except its records: the header, the attrs and the features.
#pragma once

#include "perfdata/file_input.h"
#include "perfdata/perf_data_info.h"

namespace perftally {

struct FileHeader {
  bool swapped = false;
  bool is_pipe = false;
  // The file is the `data` of a directory from `perf record --threads`, whose other files hold more
  // records.
  bool is_directory_header = false;
  // perf was killed: it writes the data size and the features only when it exits.
  bool unfinished = false;
  bool features_truncated = false;
  // Empty if the records run to the end of the input.
  std::optional<std::uint64_t> data_end;
  std::uint64_t unknown_features = 0;
};

// Leaves `input` at the first record.
FileHeader read_file_header(FileInput& input, PerfDataInfo& file_info);

}  // namespace perftally
