#include "commands/compare/simple_command.h"

#include <algorithm>
#include <cctype>

namespace perftally {
namespace {

constexpr std::string_view kWordSeparators = " \t";

bool is_among(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

bool begins_with_assignment(std::string_view text) {
  const auto* end = std::find_if_not(
      text.begin(), text.end(), [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return end != text.begin() && end != text.end() && *end == '=' &&
         std::isdigit(static_cast<unsigned char>(text.front())) == 0;
}

// Takes one word off the front of `rest`.
std::optional<std::string> take_shell_word(std::string_view& rest) {
  if (is_among(rest.front(), "#!")) return std::nullopt;
  std::string word;
  char quote = 0;
  for (; !rest.empty() && (quote != 0 || !is_among(rest.front(), kWordSeparators));
       rest.remove_prefix(1)) {
    const char c = rest.front();
    if (quote != 0 ? c == quote : is_among(c, "'\"")) {
      quote = quote != 0 ? '\0' : c;
    } else if (quote != '\'' && c == '\\') {
      if (rest.size() == 1 || rest[1] == '\n') return std::nullopt;
      if (quote == 0 || is_among(rest[1], "$`\"\\")) rest.remove_prefix(1);
      word += rest.front();
    } else if (quote != '\'' && is_among(c, quote != 0 ? "$`" : "$`|&;<>()*?[{}~\n")) {
      return std::nullopt;
    } else {
      word += c;
    }
  }
  return quote == 0 ? std::optional(word) : std::nullopt;
}

}  // namespace

std::optional<SimpleCommand> parse_simple_command(std::string_view line) {
  SimpleCommand command;
  for (;;) {
    line.remove_prefix(std::min(line.find_first_not_of(kWordSeparators), line.size()));
    if (line.empty()) return command.words.empty() ? std::nullopt : std::optional(command);
    const bool assigns = command.words.empty() && begins_with_assignment(line);
    std::optional<std::string> word = take_shell_word(line);
    if (!word) return std::nullopt;
    (assigns ? command.assignments : command.words).push_back(std::move(*word));
  }
}

}  // namespace perftally
