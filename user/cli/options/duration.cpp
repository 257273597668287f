#include "cli/options/duration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/strings.h"
#include "base/wide.h"

namespace perftally {
namespace {

struct DurationUnit {
  std::uint64_t ns;
  // Separated by spaces. format_duration() prints the first.
  std::string_view spellings;
};

constexpr std::array kDurationUnits{
    DurationUnit{kNsPerSecond * 24 * 3600, "d day days"},
    DurationUnit{kNsPerSecond * 3600, "h hr hrs hour hours"},
    DurationUnit{kNsPerSecond * 60, "m min mins minute minutes"},
    DurationUnit{kNsPerSecond, "s sec secs second seconds"},
    DurationUnit{kNsPerMs, "ms msec msecs millisecond milliseconds"},
    DurationUnit{1000, "us µs usec usecs microsecond microseconds"},
    DurationUnit{1, "ns nsec nsecs nanosecond nanoseconds"}};

constexpr std::string_view kNumberCharacters = "0123456789.";

std::optional<std::uint64_t> unit_in_ns(std::string_view name) {
  for (const DurationUnit& unit : kDurationUnits)
    for (const std::string_view spelling : split(unit.spellings, " "))
      if (equals_ignore_case(spelling, name)) return unit.ns;
  return std::nullopt;
}

// Uses integer arithmetic, so that 0.1s is exact.
std::optional<Wide> decimal_to_ns(std::string_view number, std::uint64_t unit_ns) {
  std::string digits(number);
  std::size_t decimals = 0;
  if (const std::size_t point = digits.find('.'); point != std::string::npos)
    decimals = digits.erase(point, 1).size() - point;
  const std::optional<std::uint64_t> value = parse_digits(digits, 10);
  if (!value) return std::nullopt;
  Wide ns = Wide{*value} * unit_ns;
  for (; decimals > 0; --decimals) ns /= 10;
  return ns;
}

// Adds up parts such as 1h30m, whose units must decrease from left to right.
std::optional<Wide> parse_duration_parts(std::string_view text) {
  Wide sum = 0;
  std::uint64_t previous_unit_ns = UINT64_MAX;
  do {
    const std::string_view number = text.substr(0, text.find_first_not_of(kNumberCharacters));
    text.remove_prefix(number.size());
    const std::string_view unit = text.substr(0, text.find_first_of(kNumberCharacters));
    text.remove_prefix(unit.size());
    const std::optional<std::uint64_t> unit_ns = unit_in_ns(trim(unit));
    if (!unit_ns || *unit_ns >= previous_unit_ns) return std::nullopt;
    const std::optional<Wide> part = decimal_to_ns(number, *unit_ns);
    if (!part) return std::nullopt;
    sum += *part;
    previous_unit_ns = *unit_ns;
  } while (!text.empty());
  return sum;
}

}  // namespace

std::uint64_t parse_duration(std::string_view option, std::string_view text,
                             DefaultUnit default_unit, std::uint64_t min_ns, std::uint64_t max_ns) {
  const bool in_seconds = default_unit == DefaultUnit::kSeconds;
  const std::optional<std::uint64_t> number = parse_unsigned(text);
  const std::optional<Wide> ns = number ? Wide{*number} * (in_seconds ? kNsPerSecond : kNsPerMs)
                                        : parse_duration_parts(trim(text));
  if (ns && *ns >= min_ns && *ns <= max_ns) return static_cast<std::uint64_t>(*ns);
  throw Error(fmt::format("{} cannot be '{}'", option, text),
              fmt::format("give a time from {} to {}, such as {}; a bare whole number is {}",
                          format_duration(min_ns), format_duration(max_ns),
                          in_seconds ? "30s or 5m" : "200ms, 1.5s or 2m",
                          in_seconds ? "seconds" : "milliseconds"));
}

std::string format_duration(std::uint64_t ns) {
  if (ns == 0) return "0";
  const DurationUnit& unit =
      *std::ranges::find_if(kDurationUnits, [&](const auto& one) { return ns % one.ns == 0; });
  return fmt::format("{}{}", ns / unit.ns, split(unit.spellings, " ").front());
}

}  // namespace perftally
