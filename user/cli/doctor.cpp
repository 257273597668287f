// `perftally doctor`: what this machine is made of.
#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/parser.h"
#include "host/cpus.h"
#include "host/topology.h"
#include "output/machine.h"

namespace perftally {

int run_doctor(std::span<const std::string> arguments) {
  bool json = false;
  std::optional<std::string> path;
  Parser parser("doctor", "Show the machine's sockets, dies, cores and PMUs.",
                "  perftally doctor\n"
                "  SYSFS_PATH=./copy-of-sys perftally doctor --format json",
                Parser::Takes::kOptionsOnly);
  parser.section("Output");
  parser.option("--format", "FORMAT", "table or json", [&](const std::string& text) {
    json = parse_choice("--format", text, {"table", "json"}) == 1;
  });
  parser.option("-o,--output", "FILE", "Where results go; - is standard output",
                [&](const std::string& text) { path = text; });
  if (!parser.parse(arguments)) return 0;

  Destination destination(path, STDOUT_FILENO);
  const Machine machine = read_machine(sysfs_root());
  const Sink sink = [&](std::string_view text) { destination.write(text); };
  (json ? write_machine_json : write_machine_table)(machine, sink);
  destination.commit();
  return 0;
}

}  // namespace perftally
