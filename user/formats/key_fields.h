// The keys of a row, as JSON and CSV name them.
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

// Without `code`, the fields of keys of code are empty.
std::vector<KeyField> key_fields(const Keys& keys, const RowLabel& label,
                                 const Code* code = nullptr);

// A row's keys as JSON members, each with a comma before it, and as CSV fields with one after.
std::string json_keys(const Report& report, std::size_t row);
std::string csv_keys(const Report& report, std::size_t row);

// "S0-D1-C3", as far down as the place is known.
std::string place_name(const Place& place);

}  // namespace perftally
