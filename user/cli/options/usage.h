// What a command's parser holds, as a plain value: the source of the manual and of completion.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perftally {

// What a command takes besides its options.
enum class Operands { kCommand, kFile, kOptionsOnly, kWords };

struct OptionUsage {
  // With their dashes.
  std::vector<std::string> names;
  // Empty for a flag.
  std::string value_name;
  std::string help;
  std::string section;
  // Where only some values will do: the words of `help` that are among them.
  std::vector<std::string> choices;
};

struct Usage {
  std::string description;
  Operands takes = Operands::kCommand;
  // As in "[FILE]".
  std::string operands;
  std::vector<OptionUsage> options;
  std::vector<std::string> examples;
};

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  int (*run)(std::span<const std::string>);
};

struct Program {
  std::string_view version;
  std::span<const Subcommand> commands;
};

// Runs the command as far as its call of Parser::parse().
Usage usage_of(const Subcommand& command);

}  // namespace perftally
