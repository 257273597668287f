#include "cli/options/list_continuation.h"

#include <algorithm>
#include <filesystem>

#include "base/strings.h"
#include "perf/command.h"

namespace perftally {
namespace {

constexpr std::string_view kListValueNames =
    "EVENTS KEYS PIDS TIDS CPUS CGROUPS METRICS MEASURES NAMES";

bool has_word(std::string_view text, std::string_view word) {
  return std::ranges::any_of(split(text, " ,;:()"),
                             [&](std::string_view one) { return equals_ignore_case(one, word); });
}

bool could_be_operand(const std::string& word, Operands takes) {
  std::error_code error;
  if (takes == Operands::kOptionsOnly) return false;
  if (takes == Operands::kFile) return std::filesystem::exists(word, error);
  if (takes == Operands::kWords && word.find_first_of(kBlanks) != std::string::npos) return true;
  return word.starts_with('.') || find_program(word).has_value();
}

}  // namespace

bool continues_list(const OptionUsage& option, const std::string& value,
                    std::span<const std::string> rest, Operands takes) {
  if (rest.empty() || rest.front().empty() || rest.front().starts_with('-')) return false;
  const std::string& word = rest.front();
  const std::string& kind = option.value_name;
  const bool has_comma = value.ends_with(',') || word.starts_with(',');
  const bool is_number = word.find_first_not_of("0123456789,-") == std::string::npos;
  // As in `--call-graph dwarf, 8192`.
  if (kind == "MODE") return has_comma && is_number;
  if (!has_word(kListValueNames, kind)) return false;
  // An unquoted $(pidof NAME) has no commas.
  if (kind == "PIDS" || kind == "TIDS" || kind == "CPUS")
    return is_number && !could_be_operand(word, takes);

  const bool ends_options = rest.size() > 1 && rest[1] == "--";
  if (!has_comma)
    return ends_options && takes == Operands::kCommand && !could_be_operand(word, takes);
  // `comm` is both a key of --by and the name of a program.
  return ends_options || (kind == "KEYS" && has_word(option.help, word)) ||
         !could_be_operand(word, takes);
}

}  // namespace perftally
