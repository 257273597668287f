// Parses one command's options. It wraps CLI11, whose header is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/options/usage.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace perftally {

class Parser {
 public:
  using Takes = Operands;

  // `examples` has a line of shell for each, indented by two spaces.
  Parser(const std::string& command, const std::string& description, const std::string& examples,
         Takes takes = Takes::kCommand);
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser();

  // What the help calls the words that are no options, as in "[PATTERN...]".
  void set_operand_names(std::string text) { usage_.operands = std::move(text); }
  // The heading in the help for the options added from now on.
  void section(std::string title) { section_ = std::move(title); }
  void flag(const std::string& names, const std::string& help, std::function<void()> set);
  // `set` is called for each time that the option is given, and should only take note of the value.
  // The shell completes by `value_name` (FILE, DIR, EVENTS, METRICS, PIDS, TIDS, COMMAND), or else
  // with those words of `help` that `set` accepts.
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              std::function<void(const std::string&)> set);
  // Options are acted on in the order in which they were added, and a flag once. This has the last
  // one acted on each time that it is typed, in that order, and before those others.
  void apply_in_order();
  // The last option has room for one value, and to drop another would lose a file, a command or a
  // choice. So two that differ are an error on the command line. Elsewhere the last value wins.
  void allow_once(std::string hint);
  // An option of perf's that is an error here, by name. The help leaves it out.
  void reject(const std::string& names, const std::string& hint);
  // Adds --config FILE, which holds options that the command line may override. Each of
  // `exclusive_groups` is a list of options, of which any one on the command line overrides them
  // all.
  void read_config(const std::vector<std::string>& exclusive_groups);
  // A long option may then be cut short, as perf allows, while it stays the only one to begin so.
  void allow_abbreviations() { abbreviations_ = true; }

  // Returns the words after the options, untouched: a command to launch. Files and words may also
  // stand among the options. Empty if it printed the help.
  std::optional<std::vector<std::string>> parse(std::span<const std::string> arguments);

 private:
  void note(const std::string& names, const std::string& value_name, const std::string& help);
  Usage described() const;
  std::string expand_abbreviation(const std::string& argument) const;
  // The name of the option in the word that takes a value, and the value if the word holds it too.
  std::optional<std::pair<std::string, std::optional<std::string>>> split_option_value(
      const std::string& argument) const;
  // Moves the value of the last of `options` there from `rest`. Returns how many words it took.
  std::size_t take_value(std::vector<std::string>& options, std::span<const std::string> rest);
  bool takes_value(const std::string& name) const;

  std::unique_ptr<CLI::App> app_;
  Usage usage_;
  // By the option's place in `usage_`.
  std::map<std::size_t, std::function<void(const std::string&)>> setters_;
  std::string section_;
  bool abbreviations_ = false;
  // For each value that an option took from a file, where it stands.
  std::map<const CLI::Option*, std::vector<std::string>> origins_;
  struct SingleValue {
    std::string hint;
    std::optional<std::string> value;
  };
  // By the option's place in `usage_`.
  std::map<std::size_t, SingleValue> single_values_;
  // The hint for each name.
  std::map<std::string, std::string> rejected_;
};

// A whole number within the limits, for the option of this name.
std::uint64_t parse_number(std::string_view option, std::string_view text, std::uint64_t min,
                           std::uint64_t max);

// The index of the word among the choices, in any letter case.
std::size_t parse_choice(std::string_view option, std::string_view text,
                         const std::vector<std::string>& choices);

}  // namespace perftally
