#include "cli/commands.h"
#include "cli/parser.h"

namespace perftally {

int run_serve(std::span<const std::string> arguments) {
  Parser parser("serve", "Not built yet.", "  perftally serve");
  return parser.parse(arguments) ? 125 : 0;
}

}  // namespace perftally
