// `perftally manual` prints the man page, which it generates from each command's options.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/strings.h"
#include "cli/commands.h"
#include "cli/options/parser.h"
#include "cli/output/destinations.h"

namespace perftally {
namespace {

constexpr std::string_view kManualTemplate =
#include <perftally.1.in.inc>
    ;

constexpr const char* kManualExamples =
    "  perftally manual | man -l -\n"
    "  perftally manual -o /usr/local/share/man/man1/perftally.1";

// roff would typeset plain dashes and quotes, and a command copied from the page would not run.
std::string escape_roff(std::string_view text) {
  constexpr auto kEscapes = std::to_array<std::pair<char, std::string_view>>({{'\\', "\\e"},
                                                                              {'-', "\\-"},
                                                                              {'\'', "\\(aq"},
                                                                              {'"', "\\(dq"},
                                                                              {'`', "\\(ga"},
                                                                              {'^', "\\(ha"},
                                                                              {'~', "\\(ti"}});
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char& letter : text) {
    const auto* escape =
        std::ranges::find(kEscapes, letter, &std::pair<char, std::string_view>::first);
    escaped += escape == kEscapes.end() ? std::string_view(&letter, 1) : escape->second;
  }
  return escaped;
}

std::string option_paragraph(const OptionUsage& option) {
  std::vector<std::string> names = option.names;
  for (std::string& name : names) name = fmt::format("\\fB{}\\fR", escape_roff(name));
  const std::string value =
      option.value_name.empty() ? "" : fmt::format(" \\fI{}\\fR", escape_roff(option.value_name));
  return fmt::format(".TP\n{}{}\n{}\n", join(names, ", "), value, escape_roff(option.help));
}

std::string command_section(std::string_view name, const Usage& usage) {
  std::string text =
      fmt::format(".SH \"perftally {}\"\n{}\n", name, escape_roff(usage.description));
  std::vector<std::string> sections;
  for (const OptionUsage& option : usage.options)
    if (std::ranges::count(sections, option.section) == 0) sections.push_back(option.section);
  for (const std::string& section : sections) {
    text += fmt::format(".SS \"{}\"\n", escape_roff(section));
    for (const OptionUsage& option : usage.options)
      if (option.section == section) text += option_paragraph(option);
  }
  text += ".SS Examples\n";
  for (const std::string& example : usage.examples)
    text += fmt::format(".TP 4\n.B $\n{}\n", escape_roff(example));
  return text;
}

void fill_in(std::string& page, std::string_view mark, std::string_view text) {
  page.replace(page.find(mark), mark.size(), trim(text));
}

}  // namespace

int run_manual(std::span<const std::string> arguments, const Program& program) {
  std::vector<std::string> paths;
  Parser parser("manual", "Print the man page.", kManualExamples, Parser::Takes::kOptionsOnly);
  parser.section("Output");
  parser.option("-o,--output", "FILE", "Where it goes; - is standard output",
                [&](const std::string& text) { paths.push_back(text); });
  if (!parser.parse(arguments)) return 0;

  std::string synopsis;
  std::string sections;
  for (const Subcommand& command : program.commands) {
    const Usage usage = usage_of(command);
    synopsis += fmt::format("{}.B perftally {}\n{}\n", synopsis.empty() ? "" : ".br\n",
                            command.name, escape_roff(trim("[OPTIONS] " + usage.operands)));
    sections += command_section(command.name, usage);
  }
  std::string page(kManualTemplate);
  fill_in(page, "@COMMANDS@", sections);
  fill_in(page, "@SYNOPSIS@", synopsis);
  fill_in(page, "@VERSION@", program.version);

  Destinations(make_output_specs(paths, {{"roff"}}))
      .write_and_close([&](std::size_t /*index*/, const Sink& sink) { sink(page); });
  return 0;
}

}  // namespace perftally
