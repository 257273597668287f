// `perftally completion` prints a script for bash or zsh. On each Tab, that script runs `perftally
// __complete LINE`, which is also implemented here.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/options/parser.h"
#include "cli/output/destinations.h"
#include "commands/completion/event_completion.h"
#include "formats/escape.h"
#include "host/tasks.h"

namespace perftally {
namespace {

constexpr std::string_view kBashScript =
#include <perftally.bash.inc>
    ;
constexpr std::string_view kZshScript =
#include <_perftally.inc>
    ;

constexpr const char* kCompletionExamples =
    "  source <(perftally completion bash)\n"
    "  perftally completion zsh -o ~/.zfunc/_perftally";

// A reply to the script starts with a line "KIND NUMBER":
//   names N                   lines of "NAME<tab>DESCRIPTION" follow; each name completes the
//                             last N characters of the word
//   files, folders, programs  the shell completes these itself
//   command N                 another command's line begins after N words
std::string format_reply(std::string_view kind, std::size_t number = 0) {
  return fmt::format("{} {}\n", kind, number);
}

std::string format_reply(const Completions& completions) {
  // Names from sysfs end up on the user's command line, so allow no shell metacharacters.
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-.:/=,}").find(static_cast<char>(c)) != std::string_view::npos;
  };
  const std::string& prefix = completions.prefix;
  std::string text = format_reply("names", prefix.size());
  std::set<std::string_view> seen;
  for (const auto& [name, description] : completions.candidates) {
    const std::string_view start = std::string_view(name).substr(0, prefix.size());
    const bool matches =
        name.starts_with('-') ? start == prefix : equals_ignore_case(start, prefix);
    if (matches && std::ranges::all_of(name, is_plain) && seen.insert(name).second)
      text += fmt::format("{}\t{}\n", name, printable(description));
  }
  return text;
}

// Splits a line into words, and removes quotes and backslashes. The last word may be empty, or end
// inside a quotation.
std::vector<std::string> split_shell_words(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  bool has_begun = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && kBlanks.find(c) != std::string_view::npos) {
      if (std::exchange(has_begun, false)) words.emplace_back();
    } else if (c == '\\' && quote != '\'') {
      if (++at == line.size() || line[at] == '\n') continue;
      words.back() += line[at];
      has_begun = true;
    } else {
      if (quote == 0 ? c == '\'' || c == '"' : c == quote)
        quote = quote == 0 ? c : '\0';
      else
        words.back() += c;
      has_begun = true;
    }
  }
  return words;
}

std::string complete_value(const OptionUsage& option, const std::string& text) {
  const std::string& kind = option.value_name;
  if (kind == "FILE") return format_reply("files");
  if (kind == "DIR") return format_reply("folders");
  if (kind == "COMMAND" || kind == "CMD") return format_reply("programs");
  if (kind == "EVENTS") return format_reply(complete_events(text));
  if (kind == "METRICS") return format_reply(complete_metrics(text));

  Completions completions{text.substr(text.rfind(',') + 1)};
  for (const std::string& choice : option.choices) completions.candidates.push_back({choice});
  if (kind == "PIDS" || kind == "TIDS")
    for (const Pid pid : all_processes())
      for (const Tid tid : kind == "TIDS" ? threads_of(pid) : std::vector{Tid{raw(pid)}})
        completions.candidates.push_back(
            {std::to_string(raw(tid)), std::string(comm_of(tid).view())});
  return format_reply(completions);
}

struct OptionValue {
  const OptionUsage* option = nullptr;
  // Empty if the value is the next word.
  std::optional<std::string> text;
};

// Finds the option in `word` that takes a value, if there is one.
OptionValue find_option_value(const std::string& word, const Usage& usage) {
  const auto taking_value = [&](const std::string& name) -> const OptionUsage* {
    for (const OptionUsage& option : usage.options)
      if (!option.value_name.empty() && std::ranges::count(option.names, name) > 0) return &option;
    return nullptr;
  };
  if (word.starts_with("--")) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) return {taking_value(word)};
    return {taking_value(word.substr(0, equals)), word.substr(equals + 1)};
  }
  for (std::size_t at = 1; at < word.size(); ++at)
    if (const OptionUsage* option = taking_value({'-', word[at]}))
      return {option, at + 1 < word.size() ? std::optional(word.substr(at + 1)) : std::nullopt};
  return {};
}

std::string complete_option(const std::string& word, const Usage& usage) {
  if (const auto [option, text] = find_option_value(word, usage); option != nullptr && text)
    return complete_value(*option, *text);
  Completions completions{word, {{"--help", "Show the options, with examples"}}};
  for (const OptionUsage& option : usage.options)
    for (const std::string& name : option.names)
      completions.candidates.push_back({name, option.help});
  return format_reply(completions);
}

std::string complete_operand(const std::string& word, const Usage& usage) {
  if (usage.takes == Operands::kOptionsOnly) return complete_option(word, usage);
  if (usage.operands.find("PATTERN") != std::string::npos)
    return format_reply(complete_pattern(word));
  if (usage.operands.find('|') == std::string::npos)
    return format_reply(usage.takes == Operands::kFile ? "files" : "programs");
  Completions completions{word};
  for (const std::string_view choice : split(usage.operands, "|"))
    completions.candidates.push_back({std::string(choice)});
  return format_reply(completions);
}

// The first two words are perftally and its command.
std::string complete_in_command(const std::vector<std::string>& words, const Usage& usage) {
  const std::size_t last = words.size() - 1;
  bool options_ended = false;
  for (std::size_t at = 2; at <= last; ++at) {
    const bool is_option = !options_ended && words[at].starts_with('-');
    if (!is_option && usage.takes == Operands::kCommand)
      return at == last ? format_reply("programs") : format_reply("command", at);
    if (at == last && is_option) return complete_option(words[at], usage);
    if (!is_option) continue;
    options_ended = words[at] == "--";
    const auto [option, text] = find_option_value(words[at], usage);
    if (option != nullptr && !text && ++at == last) return complete_value(*option, words[at]);
  }
  return complete_operand(words[last], usage);
}

std::string complete_line(std::string_view line, const Program& program) {
  const std::vector<std::string> words = split_shell_words(line);
  Completions completions{words.back()};
  if (words.size() == 2 || (words.size() == 3 && words[1] == "help"))
    for (const Subcommand& command : program.commands)
      completions.candidates.push_back({std::string(command.name), std::string(command.summary)});
  if (words.size() == 2 && words[1].starts_with('-'))
    completions.candidates = {{"--help"}, {"--version"}};
  for (const Subcommand& command : program.commands)
    if (words.size() > 2 && equals_ignore_case(words[1], command.name))
      return complete_in_command(words, usage_of(command));
  return format_reply(completions);
}

}  // namespace

int run_completion(std::span<const std::string> arguments) {
  std::vector<std::string> paths;
  Parser parser("completion", "Print a shell's script that completes commands, options and events.",
                kCompletionExamples, Parser::Takes::kWords);
  parser.set_operand_names("bash|zsh");
  parser.section("Output");
  parser.option("-o,--output", "FILE", "Where it goes; - is standard output",
                [&](const std::string& text) { paths.push_back(text); });
  const auto words = parser.parse(arguments);
  if (!words) return 0;
  if (words->size() != 1) throw Error("completion takes one shell", "name bash or zsh");
  const bool is_bash = parse_choice("the shell", words->front(), {"bash", "zsh"}) == 0;
  const std::string_view script = is_bash ? kBashScript : kZshScript;
  Destinations(make_output_specs(paths, {{"a shell script"}}))
      .write_and_close([&](std::size_t /*index*/, const Sink& sink) { sink(script); });
  return 0;
}

int run_complete(std::span<const std::string> arguments, const Program& program) {
  if (arguments.size() != 1) throw Error("__complete takes the line as far as it is typed");
  Destination destination(std::nullopt, STDOUT_FILENO);
  destination.write(complete_line(arguments.front(), program));
  destination.commit();
  return 0;
}

}  // namespace perftally
