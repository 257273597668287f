#include "cli/help_text.h"

#include "base/strings.h"
#include "support/product.h"

namespace perftally::test {
namespace {

// The lines from the heading to the next empty one.
Words lines_under(const std::string& heading, const std::string& text) {
  const std::size_t start = text.find("\n" + heading + "\n");
  if (start == std::string::npos) return {};
  const std::string part = text.substr(start, text.find("\n\n", start) - start);
  const std::vector<std::string_view> lines = split(part, "\n");
  return {lines.begin() + 1, lines.end()};
}

}  // namespace

Words command_names() {
  Words names = lines_under("Commands:", run({kPerftally, "--help"}).out);
  for (std::string& name : names) name.erase(name.find(' '));
  return names;
}

HelpText help_of(const std::string& command) {
  const std::string text = run({kPerftally, command, "--help"}).out;
  HelpText help{.examples = lines_under("Examples:", text)};
  for (std::size_t at = 0; (at = text.find("\n  -", at)) != std::string::npos;) {
    at += 3;
    const std::string names = text.substr(at, text.find_first_of(" \n", at) - at);
    for (const std::string_view name : split(names, ",")) help.options.emplace(name);
  }
  return help;
}

}  // namespace perftally::test
