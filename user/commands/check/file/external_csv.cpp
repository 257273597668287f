// Parses the CSV file of --against, in the dialects that tools and spreadsheets write.
#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>

#include "base/bytes.h"
#include "base/csv_reader.h"
#include "base/strings.h"
#include "commands/check/file/external_rows.h"

namespace perftally {
namespace {

constexpr const char* kColumnsHint = "the first row must name the columns event, tid and period";

char separator_of(std::string_view text) {
  const std::string_view header = text.substr(0, text.find_first_of("\r\n"));
  const std::size_t at = header.find_first_of(",\t;");
  return at == std::string_view::npos ? ',' : header[at];
}

// `header` is trimmed and in lower case.
std::size_t column_of(const CsvRow& header, std::string_view name) {
  const auto count = static_cast<std::size_t>(std::ranges::count(header, name));
  if (count != 1)
    throw Malformed(fmt::format("it has {} called {}", count_of(count, "column"), name),
                    kColumnsHint);
  return static_cast<std::size_t>(std::ranges::find(header, name) - header.begin());
}

// Also accepts "1,234,567", "12.0" and "1.5e3". It refuses "1.000", which could mean one or a
// thousand.
std::optional<std::uint64_t> parse_magnitude(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ',');
  if (digits.size() != text.size() && grouped(digits) != text) return std::nullopt;
  if (const auto whole = parse_digits(digits, 10)) return whole;

  const std::size_t point = digits.find('.');
  if (point <= 3 && digits.size() == point + 4 && parse_digits(digits.substr(point + 1), 10))
    return std::nullopt;
  constexpr double kMaxExactDouble = 0x1p53;
  double real = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, real).ptr != end || real < 0 || real > kMaxExactDouble ||
      real != std::floor(real))
    return std::nullopt;
  return static_cast<std::uint64_t>(real);
}

// Skips empty lines, comments, and the "sep=" line in which a spreadsheet names its separator.
std::string_view without_preamble(std::string_view text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \r\n"), text.size()));
    if (!text.starts_with('#') && !text.starts_with("sep=")) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

// Returns the number's magnitude, and whether it is negative.
std::pair<std::uint64_t, bool> parse_integer_field(std::string_view field, std::string_view column,
                                                   std::size_t row, std::uint64_t max_value) {
  std::string_view text = trim(field);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const auto size = parse_magnitude(text);
  if (!size || *size > max_value)
    throw Malformed(fmt::format("row {} has '{}' as its {}", row, field, column),
                    fmt::format("give a whole number of at most {} bits, in digits",
                                std::bit_width(max_value)));
  return {*size, negative && *size > 0};
}

}  // namespace

std::vector<ExternalRow> parse_external_rows(std::string_view text) {
  text = without_byte_order_mark(text);
  if (text.find('\0') != std::string_view::npos)
    throw Malformed("it holds NUL bytes, as UTF-16 does", "save it as UTF-8");
  text = without_preamble(text);
  const std::vector<CsvRow> rows = read_csv(text, separator_of(text));
  if (rows.empty()) throw Malformed("it is empty", kColumnsHint);

  CsvRow header = rows.front();
  for (std::string& title : header) title = lower(trim(title));
  const std::size_t event = column_of(header, "event");
  const std::size_t tid = column_of(header, "tid");
  const bool as_value =
      std::ranges::count(header, "period") == 0 && std::ranges::count(header, "value") > 0;
  const std::size_t period = column_of(header, as_value ? "value" : "period");
  std::vector<ExternalRow> external_rows;
  for (std::size_t number = 2; number <= rows.size(); ++number) {
    const CsvRow& row = rows[number - 1];
    if (trim(join(row, "")).empty() || row.front().starts_with('#')) continue;
    if (row.size() != header.size())
      throw Malformed(fmt::format("row {} has {}, and the header has {}", number,
                                  count_of(row.size(), "field"), header.size()),
                      "put double quotes around a field that holds a comma");
    // A row without a tid is a total, or stands for an event that was not counted.
    if (trim(row[tid]).empty()) continue;
    // Tools print a tid as signed or as unsigned, so -1 and 4294967295 are the same.
    const std::uint64_t max_tid = trim(row[tid]).starts_with('-') ? 1U << 31U : UINT32_MAX;
    const auto [id, below_zero] = parse_integer_field(row[tid], "tid", number, max_tid);
    const auto [size, negative] = parse_integer_field(row[period], "period", number, UINT64_MAX);
    external_rows.push_back({number, std::string(trim(row[event])),
                             static_cast<Tid>(below_zero ? -id : id), negative ? -size : size,
                             negative});
  }
  if (external_rows.empty()) throw Malformed("it has no rows with a tid below its header");
  return external_rows;
}

}  // namespace perftally
