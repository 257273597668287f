#include "cli/options/parser.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "cli/options/list_continuation.h"

namespace perftally {
namespace {

// CLI11 never sees the operands, so its own usage line would leave them out.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string_view operands) : operands_(operands) {}

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {}\n", trim(fmt::format("{} [OPTIONS] {}", name, operands_)));
  }

 private:
  std::string_view operands_;
};

void add_to_app(const Option& option, CLI::App& app) {
  const std::string names = join(option.names, ",");
  const auto set_each = [&option](const CLI::results_t& values) {
    for (const std::string& value : values) option.set(value);
    return true;
  };
  const auto set_flag = [&option] { option.set(""); };
  CLI::Option* added = option.is_flag()
                           ? app.add_flag_callback(names, set_flag, option.help)
                           : app.add_option(names, set_each, option.help)
                                 ->type_name(option.value_name)
                                 ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  added->group(option.section)->trigger_on_parse(option.is_in_order);
}

}  // namespace

Parser::Parser(const SubcommandSpec& spec) : spec_(spec), command_(spec.create()) {
  command_->declare(*this);
}

Option& Parser::option(std::string_view names, std::string value_name, std::string help,
                       std::function<void(const std::string&)> set) {
  const std::vector<std::string_view> spellings = split(names, ",");
  return options_.emplace_back(Option{{spellings.begin(), spellings.end()},
                                      std::move(value_name),
                                      std::move(help),
                                      section_,
                                      std::move(set)});
}

Option& Parser::flag(std::string_view names, std::string help, std::function<void()> set) {
  return option(names, "", std::move(help), [set = std::move(set)](const std::string&) { set(); });
}

void Parser::reject(std::string_view names, const std::string& hint) {
  for (const std::string_view name : split(names, ",")) rejected_.emplace(name, hint);
}

const Option* Parser::find(std::string_view name) const {
  for (const Option& option : options_)
    if (std::ranges::count(option.names, name) > 0) return &option;
  return nullptr;
}

std::vector<Parser::Use> Parser::split_argument(const std::string& argument) const {
  std::vector<Use> uses;
  if (argument.starts_with("--")) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    uses.push_back({name, find(name)});
    if (equals != std::string::npos) uses.back().value = argument.substr(equals + 1);
    return uses;
  }
  // In "-avecycles", the first letter that takes a value takes the rest of the word.
  for (std::size_t at = 1; at < argument.size(); ++at) {
    const std::string name{'-', argument[at]};
    Use& use = uses.emplace_back(Use{name, find(name)});
    if (use.option == nullptr || use.option->is_flag()) continue;
    if (at + 1 < argument.size()) use.value = argument.substr(at + 1);
    break;
  }
  return uses;
}

std::string Parser::help_hint() const {
  return fmt::format("see `perftally {} --help`", spec_.name);
}

std::vector<std::string> Parser::long_names() const {
  std::vector<std::string> names{"--help"};
  for (const Option& option : options_)
    for (const std::string& name : option.names)
      if (name.starts_with("--")) names.push_back(name);
  return names;
}

std::string Parser::expand_abbreviation(const std::string& argument) const {
  const std::string name = argument.substr(0, argument.find('='));
  if (!abbreviations_ || name.size() < 3 || !name.starts_with("--")) return argument;
  std::vector<std::string> names = long_names();
  for (const auto& [rejected, hint] : rejected_) names.push_back(rejected);
  if (std::ranges::count(names, name) > 0) return argument;
  std::erase_if(names, [&](const std::string& other) { return !other.starts_with(name); });
  if (names.size() > 1)
    throw Error(fmt::format("{} could be any of {}", name, join(names, ", ")), "spell it out");
  return names.empty() ? argument : names.front() + argument.substr(name.size());
}

void Parser::throw_unknown(const std::string& name) const {
  if (const auto rejected = rejected_.find(name); rejected != rejected_.end())
    throw Error(fmt::format("perftally {} does not support perf's {}", spec_.name, name),
                rejected->second);
  std::string hint = name.size() > 2 ? suggest(name, long_names()) : "";
  if (name.starts_with("--") && find("--no-" + name.substr(2)) != nullptr)
    hint = "that is the default, so leave it out";
  throw Error(fmt::format("perftally {} has no option {}", spec_.name, name),
              hint.empty() ? help_hint() : hint);
}

std::size_t Parser::read_option(const Use& use, std::span<const std::string> rest) {
  if (use.option == nullptr) {
    if (use.name != "-h" && use.name != "--help") throw_unknown(use.name);
    wants_help_ = true;
    words_.push_back(use.name);
    return 0;
  }
  if (use.option->is_flag()) {
    words_.push_back(use.value ? use.name + "=" + *use.value : use.name);
    given_.try_emplace(use.option);
    return 0;
  }
  if (use.value ? use.value->empty() : rest.empty() || rest.front() == "--")
    throw Error(use.name + " needs a value", help_hint());

  const Option& option = *use.option;
  std::size_t taken = 0;
  std::string text = use.value ? *use.value : rest[taken++];
  for (; continues_list(option, text, rest.subspan(taken), spec_.operands); ++taken)
    text += (text.ends_with(',') || rest[taken].starts_with(',') ? "" : ",") + rest[taken];

  const std::string& earlier = given_.try_emplace(&option, text).first->second;
  const bool is_same =
      option.type == ValueType::kChoice ? equals_ignore_case(earlier, text) : earlier == text;
  if (option.once_hint && !is_same)
    throw Error(fmt::format("{} is given twice, as '{}' and as '{}'", use.name, earlier, text),
                *option.once_hint);
  words_.insert(words_.end(), {use.name, text});
  return taken;
}

bool Parser::run_setters() const {
  CLI::App app(std::string(spec_.description), fmt::format("perftally {}", spec_.name));
  app.formatter(std::make_shared<HelpFormatter>(spec_.operand_names));
  app.footer(fmt::format("Examples:\n{}", spec_.examples));
  for (const Option& option : options_) add_to_app(option, app);
  try {
    app.parse(std::vector<std::string>(words_.rbegin(), words_.rend()));
    return true;
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), help_hint());
  }
}

// CLI11 must not see a launched command: it would split "[a,b]", and take the command's options for
// its own. So the options are separated from the operands here.
int Parser::run(std::span<const std::string> arguments, const Program& program) {
  const OperandKind kind = spec_.operands;
  RunContext context{.program = program};
  std::size_t at = 0;
  while (at < arguments.size() && arguments[at] != "--") {
    const std::string& word = arguments[at];
    const bool is_option = word.size() > 1 && word.front() == '-';
    if (!is_option && (kind == OperandKind::kCommand || kind == OperandKind::kNone)) break;
    ++at;
    if (!is_option)
      context.operands.push_back(word);
    else
      for (const Use& use : split_argument(expand_abbreviation(word)))
        at += read_option(use, arguments.subspan(at));
  }
  if (!run_setters()) return 0;

  if (at < arguments.size() && kind == OperandKind::kNone)
    throw Error(fmt::format("perftally {} takes options only, not '{}'", spec_.name, arguments[at]),
                help_hint());
  if (at < arguments.size() && arguments[at] == "--" && ++at == arguments.size() &&
      kind == OperandKind::kCommand)
    throw Error("no command follows --", "name one, or use -a to count the whole machine");
  for (const std::string& word : arguments.subspan(at)) context.operands.push_back(word);
  return command_->run(context);
}

std::uint64_t parse_number(std::string_view option, std::string_view text, std::uint64_t min,
                           std::uint64_t max) {
  const auto number = parse_unsigned(text);
  if (number && *number >= min && *number <= max) return *number;
  throw Error(fmt::format("{} cannot be '{}'", option, text),
              fmt::format("give a whole number from {} to {}, in digits alone", min, max));
}

std::size_t parse_choice(std::string_view option, std::string_view text,
                         const std::vector<std::string>& choices) {
  for (std::size_t index = 0; index < choices.size(); ++index)
    if (equals_ignore_case(trim(text), choices[index])) return index;
  throw Error(fmt::format("{} cannot be '{}'", option, text), "choose from " + join(choices, ", "));
}

}  // namespace perftally
