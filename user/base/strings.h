// String helpers: splitting, parsing numbers, spelling suggestions and formatting for people.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

inline constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool equals_ignore_case(std::string_view a, std::string_view b);

// Splits at any of the separator characters, trims the pieces and drops the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& words, std::string_view separator);

// Returns two lower-case digits for each byte.
std::string to_hex(std::span<const std::byte> bytes);

// Parses the whole text as a decimal number, or as a hexadecimal one after "0x".
std::optional<std::uint64_t> parse_unsigned(std::string_view text);
std::optional<std::uint64_t> parse_digits(std::string_view text, int base);
// Returns 12 for the text "cpu12" and the prefix "cpu".
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view prefix);

// "did you mean a, b or c?" with the candidates nearest to `word`, or "" if none is near.
std::string suggest(std::string_view word, const std::vector<std::string>& candidates);

// "1 thread", "2,000 threads".
std::string count_of(std::uint64_t count, std::string_view singular, std::string_view plural = {});
// "1.250 s".
std::string format_seconds(std::uint64_t ns);
// "1,234,567" in every locale.
std::string grouped(std::string digits);
inline std::string grouped(std::uint64_t number) {
  return grouped(std::to_string(number));
}

}  // namespace perftally
