#include "cli/commands.h"
#include "cli/parser.h"

namespace perftally {

int run_top(std::span<const std::string> arguments) {
  Parser parser("top", "Not built yet.", "  perftally top");
  return parser.parse(arguments) ? 125 : 0;
}

}  // namespace perftally
