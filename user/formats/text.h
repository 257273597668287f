// Makes users' text safe for where it goes: thread names can hold any byte.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/cpu_list.h"

namespace perftally {

// In each of these, a byte that is not UTF-8 becomes U+FFFD.

// With its quotes, and in ASCII.
std::string json_string(std::string_view text);

// With a fraction or an exponent, so that every reader takes it as a real number.
std::string json_real(double value);
std::string json_array(const std::vector<std::string>& texts);
std::string json_array(const CpuList& cpus);

// Quoted if it has to be, and never a formula to a spreadsheet.
std::string csv_field(std::string_view text);

// With escapes such as \x1b for what a terminal would act on, except the characters in `keep`.
std::string printable(std::string_view text, std::string_view keep = {});

// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

}  // namespace perftally
