#include "commands/serve/config_syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

// Returns the first index outside quotes that passes the test, or the text's size. A quote opens a
// string only at the start of a word.
template <class Test>
std::size_t find_unquoted(std::string_view text, Test test) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (test(at)) return at;
    const bool opens = (text[at] == '"' || text[at] == '\'') &&
                       (at == 0 || std::string_view(" \t=[,").find(text[at - 1]) != text.npos);
    if (opens) at = std::min(text.find(text[at], at + 1), text.size());
  }
  return text.size();
}

std::string_view without_comment(std::string_view line) {
  return trim(line.substr(0, find_unquoted(line, [&](std::size_t at) {
                            return (line[at] == '#' || line[at] == ';') &&
                                   (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t');
                          })));
}

// Backslashes are not escapes, because systemd uses them in cgroup names.
std::string_view without_quotes(std::string_view text, const std::string& origin) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return text;
  if (text.find(text.front(), 1) != text.size() - 1)
    throw Error(fmt::format("{}: the quotes of {} do not match", origin, text),
                "put one pair around the whole value, or none");
  return text.substr(1, text.size() - 2);
}

std::string setting_value(std::string_view text, const std::string& origin) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string> items;
  while (!(text = trim(text)).empty()) {
    const std::size_t end = find_unquoted(text, [&](std::size_t at) { return text[at] == ','; });
    if (end > 0) items.emplace_back(without_quotes(trim(text.substr(0, end)), origin));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return join(items, ",");
}

std::string option_named(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('-'), name.size()));
  if (name.size() == 1) return fmt::format("-{}", name);
  std::string option = "--" + lower(name);
  std::replace(option.begin(), option.end(), '_', '-');
  return option;
}

// Converts bare CRs. Otherwise a file with such line ends that begins with a comment would be read
// as one long comment.
std::string with_line_feeds(std::string_view text) {
  std::string result(text);
  for (std::size_t at = 0; at < result.size(); ++at)
    if (result[at] == '\r' && result[at + 1] != '\n') result[at] = '\n';
  return result;
}

bool is_open_list(std::string_view value) {
  return value.starts_with('[') &&
         find_unquoted(value, [&](std::size_t at) { return value[at] == ']'; }) == value.size();
}

}  // namespace

std::vector<Setting> parse_settings(std::string_view text, const std::string& path,
                                    std::string_view section) {
  if (text.find('\0') != std::string_view::npos)
    throw Error(path + " is not text in UTF-8", "save it as that, and not as UTF-16");
  text = without_byte_order_mark(text);

  std::vector<Setting> settings;
  std::istringstream lines(with_line_feeds(text));
  std::string raw_line;
  for (int number = 1; std::getline(lines, raw_line); ++number) {
    const std::string line(without_comment(raw_line));
    const std::string origin = fmt::format("{}:{}", path, number);
    if (line.empty() || equals_ignore_case(line, fmt::format("[{}]", section))) continue;
    const std::size_t equals = line.find('=');
    const std::string_view name = trim(std::string_view(line).substr(0, equals));
    if (name.empty() || name.find_first_of(" \t:[") != std::string_view::npos)
      throw Error(fmt::format("{}: cannot read '{}'", origin, line),
                  "write NAME = VALUE, and # before a comment");

    Setting& setting = settings.emplace_back(Setting{origin, option_named(name)});
    if (equals == std::string::npos) continue;
    std::string value(trim(std::string_view(line).substr(equals + 1)));
    for (; is_open_list(value); ++number) {
      if (!std::getline(lines, raw_line))
        throw Error(origin + ": this list has no end", "close it with ]");
      value.append(",").append(without_comment(raw_line));
    }
    setting.value = setting_value(value, origin);
  }
  return settings;
}

}  // namespace perftally
