#include "formats/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

namespace perftally {
namespace {

std::string valid_utf8(std::string_view text) {
  return nlohmann::json::parse(json_string(text)).get<std::string>();
}

bool is_plain(char c) {
  return c >= ' ' && c <= '~';
}

// C0 and C1 controls, and the marks that break a line or reorder it.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// `text` is valid UTF-8. Returns its first character and that character's size.
std::pair<char32_t, std::size_t> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) return {lead, 1};
  char32_t code = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1))
    code = code << 6U | (static_cast<unsigned char>(next) & 0x3fU);
  return {code, size};
}

}  // namespace

std::string json_string(std::string_view text) {
  // Nearly all names need no escapes, and a result can have millions.
  if (std::ranges::all_of(text, [](char c) { return is_plain(c) && c != '"' && c != '\\'; }))
    return std::string("\"").append(text).append("\"");
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::string printable(std::string_view text, std::string_view keep) {
  if (std::ranges::all_of(text, is_plain)) return std::string(text);

  const std::string valid = valid_utf8(text);
  std::string result;
  for (std::string_view rest = valid; !rest.empty();) {
    const auto [code, size] = first_character(rest);
    const auto number = static_cast<std::uint32_t>(code);
    if (!is_control(code) || keep.find(rest.front()) != std::string_view::npos)
      result += rest.substr(0, size);
    else
      result += size == 1 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
    rest.remove_prefix(size);
  }
  return result;
}

std::string json_real(double value) {
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string csv_field(std::string_view text) {
  std::string field = printable(text, "\n\t");
  const std::size_t first = field.find_first_not_of(" \t\n");
  if (first != std::string::npos &&
      std::string_view("=+-@").find(field[first]) != std::string::npos)
    field.insert(0, 1, '\'');
  // Some spreadsheets split at semicolons and tabs, too.
  if (field.find_first_of(",;\"\n\t") == std::string::npos) return field;

  std::string quoted = "\"";
  for (const char c : field) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// fmt pads by display width, so the width follows from how much padding it adds.
std::size_t display_width(std::string_view text) {
  const std::size_t width = text.size();
  return width - (fmt::formatted_size("{:{}}", text, width) - text.size());
}

}  // namespace perftally
