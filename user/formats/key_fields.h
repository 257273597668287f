// The key values of a row as named fields. JSON, CSV, pprof labels and the HTML page use the same
// names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace perftally {

struct KeyField {
  std::string_view name;
  std::string value;
  bool is_text = false;
};

// Without `code`, the fields for function, DSO and source are empty.
std::vector<KeyField> key_fields(const Keys& keys, const RowLabel& label,
                                 const LocationTable* code = nullptr);

// A row's keys as JSON members, each with a comma before it, and as CSV fields with one after.
std::string json_keys(const Report& report, std::size_t row);
std::string csv_keys(const Report& report, std::size_t row);

// Returns a name such as "S0-D1-C3". It omits the die and core if they are not known.
std::string location_name(const CpuLocation& cpu_location);

}  // namespace perftally
