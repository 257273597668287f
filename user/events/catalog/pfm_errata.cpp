#include "events/catalog/pfm_errata.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/csv_reader.h"
#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

// Pairs of names. A trailing * in both stands for the same suffix.
constexpr std::string_view kSpellings =
#include <spellings.csv.inc>
    ;

// Each row has patterns for tables and events, and the correct code if it is known.
constexpr std::string_view kErrata =
#include <errata.csv.inc>
    ;

const std::vector<CsvRow>& spellings() {
  static const std::vector<CsvRow> rows = read_csv_table(kSpellings);
  return rows;
}

std::optional<std::string> translate_name(std::string_view name, std::string_view from,
                                          std::string_view to) {
  if (!from.ends_with('*'))
    return equals_ignore_case(name, from) ? std::optional<std::string>(to) : std::nullopt;
  from.remove_suffix(1);
  to.remove_suffix(1);
  if (!equals_ignore_case(name.substr(0, from.size()), from)) return std::nullopt;
  return fmt::format("{}{}", to, name.substr(from.size()));
}

bool matches_any_pattern(const std::string& name, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace

std::optional<std::string> libpfm_spelling(std::string_view name) {
  const std::string_view attributes = name.substr(std::min(name.find(':'), name.size()));
  name.remove_suffix(attributes.size());
  for (const CsvRow& row : spellings())
    if (const auto other = translate_name(name, row.at(0), row.at(1)))
      return *other + std::string(attributes);
  return std::nullopt;
}

std::vector<std::string> perf_spellings(std::string_view name) {
  std::vector<std::string> names;
  for (const CsvRow& row : spellings())
    if (auto other = translate_name(name, row.at(1), row.at(0))) names.push_back(std::move(*other));
  return names;
}

void apply_pfm_errata(const PfmTable& table, PfmCode& code) {
  static const std::vector<CsvRow> errata = read_csv_table(kErrata);
  for (const CsvRow& row : errata) {
    if (!matches_any_pattern(table.name, row.at(0))) continue;
    for (const std::string& name : code.names) {
      if (!matches_any_pattern(name, row.at(1))) continue;
      const auto config = parse_unsigned(row.at(2));
      // If other masks or attributes changed the code, their bits cannot be separated from the
      // wrong ones.
      if (!config || code.words != pfm_encode(table, name).words)
        throw Error(fmt::format("libpfm4's code for {} differs from the vendor's", lower(name)),
                    config ? "give it without other masks and attributes, or with perf's terms"
                           : "give the code from the vendor's manual, as in PMU/event=N,umask=N/");
      code.words = {*config, parse_unsigned(row.at(3)).value()};
      return;
    }
  }
}

}  // namespace perftally
