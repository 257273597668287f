#include "cli/options/list_continuation.h"

#include <algorithm>
#include <filesystem>

#include "base/strings.h"
#include "perf/command.h"

namespace perftally {
namespace {

bool could_be_operand(const std::string& word, OperandKind operands) {
  std::error_code error;
  if (operands == OperandKind::kNone) return false;
  if (operands == OperandKind::kFiles) return std::filesystem::exists(word, error);
  if (operands == OperandKind::kShellCommands && word.find_first_of(kBlanks) != std::string::npos)
    return true;
  return word.starts_with('.') || find_program(word).has_value();
}

}  // namespace

bool continues_list(const Option& option, const std::string& value,
                    std::span<const std::string> rest, OperandKind operands) {
  if (rest.empty() || rest.front().empty() || rest.front().starts_with('-')) return false;
  const std::string& word = rest.front();
  const ValueType type = option.type;
  const bool has_comma = value.ends_with(',') || word.starts_with(',');
  const bool is_number = word.find_first_not_of("0123456789,-") == std::string::npos;
  // As in `--call-graph dwarf, 8192`.
  if (type == ValueType::kCallGraph) return has_comma && is_number;
  // An unquoted $(pidof NAME) has no commas.
  if (type == ValueType::kPids || type == ValueType::kTids || type == ValueType::kCpus)
    return is_number && !could_be_operand(word, operands);
  if (type != ValueType::kNames && type != ValueType::kEvents && type != ValueType::kMetrics)
    return false;

  const bool ends_options = rest.size() > 1 && rest[1] == "--";
  if (!has_comma)
    return ends_options && operands == OperandKind::kCommand && !could_be_operand(word, operands);
  // `comm` is both a key of --by and the name of a program.
  return ends_options || std::ranges::count(option.choices, lower(word)) > 0 ||
         !could_be_operand(word, operands);
}

}  // namespace perftally
