#include "commands/serve/config_option.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/fd.h"
#include "base/strings.h"
#include "commands/serve/config_syntax.h"

namespace perftally {
namespace {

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

bool is_overridden(const Option& option, const Parser& parser,
                   const std::vector<std::string>& exclusive_groups) {
  const auto was_given = [&](std::string_view name) {
    return parser.was_given(*parser.find(name));
  };
  for (const std::string& group : exclusive_groups) {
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
  for (const Setting& setting : parse_settings(read_config_file(path), path, "serve")) {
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

void apply_config(const std::string& path, const Parser& parser,
                  const std::vector<std::string>& exclusive_groups) {
  auto settings = read_settings(path, parser);
  // As for the command line, the setters run in the order of declaration.
  for (const Option& option : parser.options()) {
    if (is_overridden(option, parser, exclusive_groups)) continue;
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

void add_config_option(Parser& parser, std::vector<std::string> exclusive_groups) {
  parser
      .option("--config", "FILE", "Read options from lines of NAME = VALUE; the command line wins",
              [&parser, groups = std::move(exclusive_groups),
               is_read = false](const std::string& path) mutable {
                // --help must work even if the file is missing or invalid.
                if (!parser.wants_help() && !std::exchange(is_read, true))
                  apply_config(path, parser, groups);
              })
      .holds(ValueType::kFile)
      .once("put all settings into one file");
}

}  // namespace perftally
