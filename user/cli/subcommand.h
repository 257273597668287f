// The interface of a command such as `record`. Each folder of commands/ defines one SubcommandSpec,
// and commands/main.cpp lists them all.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

class Parser;
struct SubcommandSpec;

struct Program {
  std::string_view version;
  std::span<const SubcommandSpec* const> commands;
};

struct RunContext {
  // The arguments that are not options, exactly as they were given.
  std::vector<std::string> operands;
  const Program& program;
};

// One use of a command. The members of a subclass hold the values of its options.
class Subcommand {
 public:
  Subcommand() = default;
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;
  virtual ~Subcommand() = default;

  // Adds the options, and does nothing else. Shell completion and the man page call it too.
  virtual void declare(Parser& parser) = 0;
  // Called after the parser has run the options' setters. Returns the exit status.
  virtual int run(const RunContext& context) = 0;
};

// What a command takes besides options. Operands may be mixed with the options, except for those of
// kCommand.
enum class OperandKind {
  kNone,
  // A program and its arguments. The first word that is not an option starts it.
  kCommand,
  kFiles,
  // Shell commands, each in one argument.
  kShellCommands,
  kEventPatterns,
  // One of the words in `operand_names`, as in "bash|zsh".
  kChoice
};

struct SubcommandSpec {
  std::string_view name;
  // One line for `perftally --help`.
  std::string_view summary;
  // The first line of the command's own help.
  std::string_view description;
  // One shell command on each line, indented by two spaces.
  std::string_view examples;
  OperandKind operands = OperandKind::kNone;
  // How the help shows the operands, such as "[FILE]".
  std::string_view operand_names =
      operands == OperandKind::kCommand ? "[--] [COMMAND [ARGUMENTS]]" : "";
  std::unique_ptr<Subcommand> (*create)() = nullptr;
};

template <class Implementation>
std::unique_ptr<Subcommand> create_subcommand() {
  return std::make_unique<Implementation>();
}

}  // namespace perftally
