#include "commands/serve/config_option.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/fd.h"
#include "base/strings.h"

namespace perftally {
namespace {

struct Setting {
  // "FILE:LINE".
  std::string origin;
  // The name as the command line spells it, such as "--max-series" for "Max_Series".
  std::string option;
  // A list in brackets becomes a comma-separated list. Unset if the line has no "=".
  std::optional<std::string> value;
};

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

// Parses lines of NAME = VALUE, as in INI and TOML. The only header allowed is [serve]. CLI11's
// own reader will not do: it splits a list of events at each comma and space, skips short lines,
// and reports no line numbers.
std::vector<Setting> parse_settings(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos)
    throw Error(path + " is not text in UTF-8", "save it as that, and not as UTF-16");
  text = without_byte_order_mark(text);

  std::vector<Setting> settings;
  std::istringstream lines(with_line_feeds(text));
  std::string raw_line;
  for (int number = 1; std::getline(lines, raw_line); ++number) {
    const std::string line(without_comment(raw_line));
    const std::string origin = fmt::format("{}:{}", path, number);
    if (line.empty() || equals_ignore_case(line, "[serve]")) continue;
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

std::string read_config_file(const std::string& path) {
  constexpr std::size_t kMaxConfigBytes = 1 << 20;
  const char* hint = "give --config a file of lines such as `by = cgroup`";
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  std::string text;
  if (const int code = file ? read_all(file.get(), text, kMaxConfigBytes) : errno)
    throw system_error(fmt::format("cannot read the configuration '{}'", path), code, hint);
  if (text.size() > kMaxConfigBytes) throw Error(path + " has more than 1 MiB", hint);
  return text;
}

// The last name of each of serve's options is a long one.
std::string setting_name(const Option& option) {
  return option.names.back().substr(2);
}

const Option& find_setting(const Setting& setting, const Parser& parser) {
  if (const Option* option = parser.find(setting.option);
      option != nullptr && setting.option != "--config")
    return *option;
  std::vector<std::string> known;
  for (const Option& option : parser.options()) known.push_back(setting_name(option));
  std::erase(known, "config");
  const std::string name = setting.option.substr(setting.option.starts_with("--") ? 2 : 1);
  const std::string hint = suggest(name, known);
  throw Error(fmt::format("{}: unknown setting '{}'", setting.origin, name),
              hint.empty() ? "the settings are " + join(known, ", ") : hint);
}

// Any option of a group on the command line overrides the whole group in the file.
bool is_overridden(const Option& option, const Parser& parser) {
  const auto was_given = [&](std::string_view name) {
    return parser.was_given(*parser.find(name));
  };
  for (const char* group : {"--all-cpus,--cpu", "--cgroup,--for-each-cgroup", "--freq,--count"}) {
    const std::vector<std::string_view> names = split(group, ",");
    if (std::ranges::count(names, option.names.back()) > 0)
      return std::ranges::any_of(names, was_given);
  }
  return parser.was_given(option);
}

// Returns the settings to apply for each option. For a flag, the last line decides.
std::map<const Option*, std::vector<Setting>> read_settings(const std::string& path,
                                                            const Parser& parser) {
  std::map<const Option*, std::vector<Setting>> settings;
  for (const Setting& setting : parse_settings(read_config_file(path), path)) {
    const Option& option = find_setting(setting, parser);
    const std::string name = fmt::format("{}: {}", setting.origin, setting_name(option));
    if (option.is_flag()) {
      const std::size_t choice =
          parse_choice(name, setting.value.value_or("true"),
                       {"true", "false", "yes", "no", "on", "off", "1", "0"});
      settings[&option].assign(choice % 2 == 0 ? 1 : 0, setting);
    } else if (setting.value.value_or("").empty()) {
      throw Error(name + " needs a value", "give one after =, or remove the line for the default");
    } else {
      settings[&option].push_back(setting);
    }
  }
  return settings;
}

void apply_config(const std::string& path, const Parser& parser) {
  auto settings = read_settings(path, parser);
  // As for the command line, the setters run in the order of declaration.
  for (const Option& option : parser.options()) {
    if (is_overridden(option, parser)) continue;
    for (const Setting& setting : settings[&option]) {
      try {
        option.set(setting.value.value_or(""));
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", setting.origin, error.what()), error.hint());
      }
    }
  }
}

}  // namespace

void add_config_option(Parser& parser) {
  parser
      .option("--config", "FILE", "Read options from lines of NAME = VALUE; the command line wins",
              [&parser, is_read = false](const std::string& path) mutable {
                // --help must work even if the file is missing or invalid.
                if (!parser.wants_help() && !std::exchange(is_read, true))
                  apply_config(path, parser);
              })
      .holds(ValueType::kFile)
      .once("put all settings into one file");
}

}  // namespace perftally
