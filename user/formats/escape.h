// Escapes text for JSON, CSV and terminals. Names come from other users' programs, and can hold any
// byte.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

// In each of these, a byte that is not UTF-8 becomes U+FFFD.

// Returns a quoted JSON string in ASCII.
std::string json_string(std::string_view text);

// Always has a fraction or an exponent, so that every reader takes it as a real number.
std::string json_real(double value);

// Quotes the field if needed, and keeps a spreadsheet from running it as a formula.
std::string csv_field(std::string_view text);

// Replaces control characters by escapes such as \x1b, except those in `keep`.
std::string printable(std::string_view text, std::string_view keep = {});

// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

}  // namespace perftally
