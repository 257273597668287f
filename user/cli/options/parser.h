// Holds the options that a command declares, and parses its command line. CLI11 calls the setters
// and formats the help; only parser.cpp includes its header, which is slow to compile.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options/option.h"
#include "cli/subcommand.h"

namespace perftally {

class Parser {
 public:
  // One option in an argument, such as the -e of "-avecycles".
  struct Use {
    std::string name;
    const Option* option = nullptr;
    // Set if the argument holds the value too.
    std::optional<std::string> value;
  };

  // Creates the command, and has it declare its options.
  explicit Parser(const SubcommandSpec& spec);
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;

  // Sets the heading under which the help lists the options that are added from now on.
  void section(std::string title) { section_ = std::move(title); }
  // `names` is a list such as "-e,--event". `set` is called for each value that is given.
  Option& option(std::string_view names, std::string value_name, std::string help,
                 std::function<void(const std::string&)> set);
  Option& flag(std::string_view names, std::string help, std::function<void()> set);
  // Makes these options of perf an error with the given hint. The help does not list them.
  void reject(std::string_view names, const std::string& hint);
  // Accepts any unambiguous prefix of a long option, as perf does.
  void allow_abbreviations() { abbreviations_ = true; }

  const SubcommandSpec& spec() const { return spec_; }
  // In the order of declaration.
  const std::deque<Option>& options() const { return options_; }
  // Returns null if no option has that name.
  const Option* find(std::string_view name) const;
  // For a setter: returns whether the option is anywhere on the command line.
  bool was_given(const Option& option) const { return given_.contains(&option); }
  bool wants_help() const { return wants_help_; }
  // Splits an argument that starts with a dash. The `option` of an unknown name is null.
  std::vector<Use> split_argument(const std::string& argument) const;

  // Parses the arguments after the command's name, and then runs the command or prints its help.
  // Returns the exit status.
  int run(std::span<const std::string> arguments, const Program& program);

 private:
  std::string help_hint() const;
  std::vector<std::string> long_names() const;
  std::string expand_abbreviation(const std::string& argument) const;
  [[noreturn]] void throw_unknown(const std::string& name) const;
  // Adds the option and its value to `words_`. Returns how many words of `rest` it took.
  std::size_t read_option(const Use& use, std::span<const std::string> rest);
  // Returns false if it has printed the help.
  bool run_setters() const;

  const SubcommandSpec& spec_;
  std::unique_ptr<Subcommand> command_;
  std::deque<Option> options_;
  std::string section_;
  // The hint for each option name that was passed to reject().
  std::map<std::string, std::string> rejected_;
  bool abbreviations_ = false;
  bool wants_help_ = false;
  // The options of the command line, with each name and each value as a word of its own.
  std::vector<std::string> words_;
  // The options that are on the command line, each with its first value.
  std::map<const Option*, std::string> given_;
};

// Each of these throws an error that names `option` if the text is invalid.
std::uint64_t parse_number(std::string_view option, std::string_view text, std::uint64_t min,
                           std::uint64_t max);
// Returns the index of the text among the choices, in any letter case.
std::size_t parse_choice(std::string_view option, std::string_view text,
                         const std::vector<std::string>& choices);

}  // namespace perftally
