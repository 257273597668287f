// Reads what surrounds the records of a perf.data file: its header, events and features.
#pragma once

#include "perfdata/file_facts.h"
#include "perfdata/file_input.h"

namespace perftally {

struct FileHeader {
  bool swapped = false;
  bool is_pipe = false;
  // The file heads a folder, whose other files hold more records.
  bool heads_folder = false;
  // perf writes the size of the data, and the features, only as it ends.
  bool unfinished = false;
  bool features_are_cut = false;
  // Empty if the records run to the end of the input.
  std::optional<std::uint64_t> data_end;
  std::uint64_t unknown_features = 0;
};

// Leaves `input` at the first record.
FileHeader read_file_header(FileInput& input, FileFacts& facts);

}  // namespace perftally
