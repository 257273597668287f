// Hands the settings of a file to CLI11. Only parser.cpp includes it, for the weight of that
// header.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/strings.h"
#include "cli/options/parser.h"
#include "cli/options/serve_config.h"

namespace perftally {

inline std::string config_path(const CLI::App& app) {
  return app.get_config_ptr()->results().back();
}

inline Error unreadable_config(const CLI::App& app) {
  const std::string path = config_path(app);
  const int code = access(path.c_str(), R_OK) == 0 ? EISDIR : errno;
  return system_error(fmt::format("cannot read the configuration '{}'", path), code,
                      "give --config a file of lines such as `by = cgroup`");
}

class ConfigReader : public CLI::ConfigBase {
 public:
  using Origins = std::map<const CLI::Option*, std::vector<std::string>>;

  ConfigReader(const CLI::App& app, std::vector<std::string> exclusive_groups, Origins& origins)
      : app_(app), exclusive_groups_(std::move(exclusive_groups)), origins_(origins) {}

  // One item for each option, since CLI11 passes over a second, and in the options' own order.
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::map<const CLI::Option*, std::vector<std::string>> values;
    const std::string& name = app_.get_name();
    for (const Setting& setting :
         parse_settings(contents(input), config_path(app_), name.substr(name.find(' ') + 1))) {
      const CLI::Option* option = option_of(setting);
      std::string value = value_of(setting, *option);
      if (is_overridden(*option)) continue;
      if (option->get_expected_min() == 0) values[option].clear();
      values[option].push_back(std::move(value));
      origins_[option].push_back(setting.origin);
    }
    std::vector<CLI::ConfigItem> result;
    for (const CLI::Option* option : app_.get_options())
      if (values.contains(option))
        result.push_back({.name = option->get_lnames().front(), .inputs = values[option]});
    return result;
  }

 private:
  std::string contents(std::istream& input) const {
    constexpr std::streamsize kMaxConfigBytes = 1 << 20;
    std::string text(kMaxConfigBytes + 1, '\0');
    if (input.read(text.data(), kMaxConfigBytes + 1))
      throw Error(fmt::format("{} has more than 1 MiB", config_path(app_)),
                  "give --config a file of lines such as `by = cgroup`");
    text.resize(static_cast<std::size_t>(input.gcount()));
    return text;
  }

  const CLI::Option* option_of(const Setting& setting) const {
    const auto can_be_set = [&](const CLI::Option* option) {
      return option != nullptr && option->get_configurable();
    };
    if (const CLI::Option* option = app_.get_option_no_throw(setting.option); can_be_set(option))
      return option;
    std::vector<std::string> known;
    for (const CLI::Option* option : app_.get_options(can_be_set))
      known.push_back(option->get_lnames().front());
    const std::string name = setting.option.substr(setting.option.starts_with("--") ? 2 : 1);
    const std::string hint = suggest(name, known);
    throw Error(fmt::format("{}: unknown setting '{}'", setting.origin, name),
                hint.empty() ? "the settings are " + join(known, ", ") : hint);
  }

  static std::string value_of(const Setting& setting, const CLI::Option& option) {
    const std::string& name = option.get_lnames().front();
    if (option.get_expected_min() == 0) {
      const std::size_t choice =
          parse_choice(fmt::format("{}: {}", setting.origin, name), setting.value.value_or("true"),
                       {"true", "false", "yes", "no", "on", "off", "1", "0"});
      return choice % 2 == 0 ? "true" : "false";
    }
    if (setting.value.value_or("").empty())
      throw Error(fmt::format("{}: {} needs a value", setting.origin, name),
                  "give one after =, or remove the line for the default");
    return *setting.value;
  }

  bool is_overridden(const CLI::Option& option) const {
    for (const std::string& list : exclusive_groups_) {
      bool is_among = false;
      bool is_any_typed = false;
      for (const std::string_view name : split(list, ",")) {
        const CLI::Option* member = app_.get_option(std::string(name));
        is_among |= member == &option;
        is_any_typed |= !member->empty();
      }
      if (is_among && is_any_typed) return true;
    }
    return !option.empty();
  }

  const CLI::App& app_;
  std::vector<std::string> exclusive_groups_;
  Origins& origins_;
};

}  // namespace perftally
