#include "cli/options/parser.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/strings.h"
#include "cli/options/list_continuation.h"
#include "cli/options/serve_config_reader.h"

namespace perftally {
namespace {

// CLI11 would call this line "[OPTIONS]" alone, as it never sees the command.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Usage& usage) : usage_(usage) {}

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {}\n", trim(fmt::format("{} [OPTIONS] {}", name, usage_.operands)));
  }

 private:
  const Usage& usage_;
};

// No real argument holds a NUL. Given this one, parse() throws Described.
constexpr std::string_view kDescribe("\0", 1);

struct Described : std::exception {
  explicit Described(Usage found) : usage(std::move(found)) {}
  Usage usage;
};

std::vector<std::string> choices_in(std::string_view help,
                                    const std::function<void(const std::string&)>& set) {
  const auto accepts = [&](std::string_view word) {
    try {
      set(std::string(word));
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  std::vector<std::string> choices;
  if (accepts("anything")) return choices;
  for (const std::string_view word : split(help, " ,;:()[]"))
    if (std::islower(static_cast<unsigned char>(word.front())) != 0 &&
        std::find(choices.begin(), choices.end(), word) == choices.end() && accepts(word))
      choices.emplace_back(word);
  return choices;
}

}  // namespace

Parser::Parser(const std::string& command, const std::string& description,
               const std::string& examples, Takes takes)
    : app_(std::make_unique<CLI::App>(description, "perftally " + command)),
      usage_{.description = description, .takes = takes} {
  if (takes == Takes::kCommand) set_operand_names("[--] [COMMAND [ARGUMENTS]]");
  if (takes == Takes::kFile) set_operand_names("[FILE]");
  for (const std::string_view line : split(examples, "\n")) usage_.examples.emplace_back(line);
  app_->formatter(std::make_shared<HelpFormatter>(usage_));
  app_->footer("Examples:\n" + examples);
}

Parser::~Parser() = default;

void Parser::note(const std::string& names, const std::string& value_name,
                  const std::string& help) {
  const std::vector<std::string_view> spellings = split(names, ",");
  usage_.options.push_back({{spellings.begin(), spellings.end()}, value_name, help, section_});
}

Usage Parser::described() const {
  Usage usage = usage_;
  for (const auto& [index, set] : setters_)
    if (OptionUsage& option = usage.options[index];
        option.value_name != "FILE" && option.value_name != "DIR")
      option.choices = choices_in(option.help, set);
  return usage;
}

Usage usage_of(const Subcommand& command) {
  try {
    command.run(std::array{std::string(kDescribe)});
  } catch (Described& described) {
    return std::move(described.usage);
  }
  throw Error(fmt::format("perftally {} has no parser", command.name));
}

void Parser::flag(const std::string& names, const std::string& help, std::function<void()> set) {
  note(names, "", help);
  app_->add_flag_callback(names, std::move(set), help)->group(section_);
}

void Parser::option(const std::string& names, const std::string& value_name,
                    const std::string& help, std::function<void(const std::string&)> set) {
  setters_[usage_.options.size()] = set;
  note(names, value_name, help);
  const auto set_each = [this, name = std::string(split(names, ",").back()),
                         set = std::move(set)](const CLI::results_t& values) {
    const std::vector<std::string>& origins = origins_[app_->get_option(name)];
    for (std::size_t index = 0; index < values.size(); ++index) {
      try {
        set(values[index]);
      } catch (const Error& error) {
        if (index >= origins.size()) throw;
        throw Error(fmt::format("{}: {}", origins[index], error.what()), error.hint());
      }
    }
    return true;
  };
  app_->add_option(names, set_each, help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->group(section_);
}

void Parser::apply_in_order() {
  app_->get_options().back()->trigger_on_parse();
}

void Parser::allow_once(std::string hint) {
  single_values_[usage_.options.size() - 1].hint = std::move(hint);
}

void Parser::read_config(const std::vector<std::string>& exclusive_groups) {
  const std::string help = "Read options from lines of NAME = VALUE; the command line wins";
  note("--config", "FILE", help);
  allow_once("put all settings into one file");
  app_->set_config("--config", "", help)->type_name("FILE")->group(section_);
  app_->config_formatter(std::make_shared<ConfigReader>(*app_, exclusive_groups, origins_));
}

void Parser::reject(const std::string& names, const std::string& hint) {
  for (const std::string_view name : split(names, ",")) rejected_.emplace(name, hint);
}

std::string Parser::expand_abbreviation(const std::string& argument) const {
  const std::string name = argument.substr(0, argument.find('='));
  if (!abbreviations_ || name.size() < 3 || !name.starts_with("--")) return argument;
  std::vector<std::string> names;
  for (const CLI::Option* option : app_->get_options())
    for (const std::string& long_name : option->get_lnames()) names.push_back("--" + long_name);
  for (const auto& [rejected, hint] : rejected_) names.push_back(rejected);
  if (std::find(names.begin(), names.end(), name) != names.end()) return argument;

  std::erase_if(names, [&](const std::string& other) { return !other.starts_with(name); });
  if (names.size() > 1)
    throw Error(fmt::format("{} could be any of {}", name, join(names, ", ")), "spell it out");
  return names.empty() ? argument : names.front() + argument.substr(name.size());
}

bool Parser::takes_value(const std::string& name) const {
  if (const auto rejected = rejected_.find(name); rejected != rejected_.end())
    throw Error(fmt::format("{} does not support perf's {}", app_->get_name(), name),
                rejected->second);
  if (const CLI::Option* option = app_->get_option_no_throw(name))
    return option->get_expected_min() > 0;

  std::vector<std::string> known;
  for (const CLI::Option* option : app_->get_options())
    for (const std::string& long_name : option->get_lnames()) known.push_back("--" + long_name);
  std::string hint = name.size() > 2 ? suggest(name, known) : "";
  if (name.starts_with("--") && std::ranges::count(known, "--no-" + name.substr(2)) > 0)
    hint = "that is the default, so leave it out";
  throw Error(fmt::format("{} has no option {}", app_->get_name(), name),
              hint.empty() ? fmt::format("see `{} --help`", app_->get_name()) : hint);
}

std::optional<std::pair<std::string, std::optional<std::string>>> Parser::split_option_value(
    const std::string& argument) const {
  const auto from = [&](std::size_t at, bool is_there) {
    return is_there ? std::optional(argument.substr(at)) : std::nullopt;
  };
  if (argument.starts_with("--")) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    if (!takes_value(name)) return std::nullopt;
    return {{name, from(equals + 1, equals != std::string::npos)}};
  }
  // In "-avecycles", the first letter that takes a value takes the rest of the word.
  for (std::size_t at = 1; at < argument.size(); ++at)
    if (const std::string name{'-', argument[at]}; takes_value(name))
      return {{name, from(at + 1, at + 1 < argument.size())}};
  return std::nullopt;
}

std::size_t Parser::take_value(std::vector<std::string>& options,
                               std::span<const std::string> rest) {
  const auto valued = split_option_value(options.back());
  if (!valued) return 0;
  const std::string& name = valued->first;
  std::size_t taken = 0;
  if (!valued->second) {
    if (rest.empty() || rest.front() == "--")
      throw Error(fmt::format("{} needs a value", options.back()),
                  fmt::format("see `{} --help`", app_->get_name()));
    options.push_back(rest[taken++]);
  }
  const auto option = std::ranges::find_if(usage_.options, [&](const OptionUsage& one) {
    return std::ranges::count(one.names, name) > 0;
  });
  if (option == usage_.options.end()) return taken;

  std::string value = valued->second.value_or(options.back());
  for (; continues_list(*option, value, rest.subspan(taken), usage_.takes); ++taken) {
    const std::string more =
        (value.ends_with(',') || rest[taken].starts_with(',') ? "" : ",") + rest[taken];
    value += more;
    options.back() += more;
  }
  const auto single =
      single_values_.find(static_cast<std::size_t>(option - usage_.options.begin()));
  if (single == single_values_.end()) return taken;
  const std::optional<std::string> earlier = std::exchange(single->second.value, value);
  const bool is_format = option->value_name == "FORMAT";
  if (earlier && *earlier != value && !(is_format && equals_ignore_case(*earlier, value)))
    throw Error(fmt::format("{} is given twice, as '{}' and as '{}'", name, *earlier, value),
                single->second.hint);
  return taken;
}

std::optional<std::vector<std::string>> Parser::parse(std::span<const std::string> arguments) {
  if (!arguments.empty() && arguments.front() == kDescribe) throw Described(described());
  // CLI11 never sees the command: it would take "[a,b]" apart, and options after it as its own.
  std::vector<std::string> options;
  std::vector<std::string> operands;
  std::size_t end = 0;
  while (end < arguments.size() && arguments[end] != "--") {
    const bool is_option = arguments[end].size() > 1 && arguments[end].front() == '-';
    if (!is_option && usage_.takes != Takes::kFile && usage_.takes != Takes::kWords) break;
    (is_option ? options : operands).push_back(expand_abbreviation(arguments[end++]));
    if (is_option) end += take_value(options, arguments.subspan(end));
  }

  try {
    app_->parse(std::vector<std::string>(options.rbegin(), options.rend()));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app_->help());
    return std::nullopt;
  } catch (const CLI::FileError&) {
    throw unreadable_config(*app_);
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), fmt::format("see `{} --help`", app_->get_name()));
  }
  if (const CLI::Option* config = app_->get_config_ptr();
      config != nullptr && !config->empty() && config_path(*app_).empty())
    throw unreadable_config(*app_);
  if (end < arguments.size() && usage_.takes == Takes::kOptionsOnly)
    throw Error(fmt::format("{} takes options only, not '{}'", app_->get_name(), arguments[end]),
                fmt::format("see `{} --help`", app_->get_name()));
  if (end < arguments.size() && arguments[end] == "--" && ++end == arguments.size() &&
      usage_.takes == Takes::kCommand)
    throw Error("no command follows --", "name one, or use -a to count the whole machine");
  for (const std::string& word : arguments.subspan(end)) operands.push_back(word);
  return operands;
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
