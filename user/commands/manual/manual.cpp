// `perftally manual` prints the man page, which it generates from each command's options.
#include "commands/manual/manual.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "cli/options/options.h"
#include "cli/output/destinations.h"

namespace perftally {
namespace {

constexpr std::string_view kManualTemplate =
#include <perftally.1.in.inc>
    ;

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

std::string option_paragraph(const Option& option) {
  std::vector<std::string> names = option.names;
  for (std::string& name : names) name = fmt::format("\\fB{}\\fR", escape_roff(name));
  const std::string value =
      option.value_name.empty() ? "" : fmt::format(" \\fI{}\\fR", escape_roff(option.value_name));
  return fmt::format(".TP\n{}{}\n{}\n", join(names, ", "), value, escape_roff(option.help));
}

std::string command_section(const Parser& parser) {
  const SubcommandSpec& spec = parser.spec();
  std::string text =
      fmt::format(".SH \"perftally {}\"\n{}\n", spec.name, escape_roff(spec.description));
  std::vector<std::string> sections;
  for (const Option& option : parser.options())
    if (std::ranges::count(sections, option.section) == 0) sections.push_back(option.section);
  for (const std::string& section : sections) {
    text += fmt::format(".SS \"{}\"\n", escape_roff(section));
    for (const Option& option : parser.options())
      if (option.section == section) text += option_paragraph(option);
  }
  text += ".SS Examples\n";
  for (const std::string_view example : split(spec.examples, "\n"))
    text += fmt::format(".TP 4\n.B $\n{}\n", escape_roff(example));
  return text;
}

void fill_in(std::string& page, std::string_view mark, std::string_view text) {
  page.replace(page.find(mark), mark.size(), trim(text));
}

class ManualCommand : public Subcommand {
 public:
  void declare(Parser& parser) override {
    parser.section("Output");
    add_output_options(parser, choices_);
  }

  int run(const RunContext& context) override {
    std::string synopsis;
    std::string sections;
    for (const SubcommandSpec* command : context.program.commands) {
      synopsis +=
          fmt::format("{}.B perftally {}\n{}\n", synopsis.empty() ? "" : ".br\n", command->name,
                      escape_roff(trim(fmt::format("[OPTIONS] {}", command->operand_names))));
      sections += command_section(Parser(*command));
    }
    std::string page(kManualTemplate);
    fill_in(page, "@COMMANDS@", sections);
    fill_in(page, "@SYNOPSIS@", synopsis);
    fill_in(page, "@VERSION@", context.program.version);

    Destinations(make_output_specs(choices_))
        .write_and_close([&](std::size_t /*index*/, const Sink& sink) { sink(page); });
    return 0;
  }

 private:
  OutputChoices choices_{{"roff"}};
};

}  // namespace

const SubcommandSpec kManualCommand{
    .name = "manual",
    .summary = "Print the man page",
    .description = "Print the man page.",
    .examples =
        "  perftally manual | man -l -\n"
        "  perftally manual -o /usr/local/share/man/man1/perftally.1",
    .create = create_subcommand<ManualCommand>};

}  // namespace perftally
