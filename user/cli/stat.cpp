// `perftally stat`: count without sampling, and print.
#include <unistd.h>

#include "cli/commands.h"
#include "cli/measure.h"

namespace perftally {
namespace {

constexpr const char* kStatExamples =
    "  perftally stat -- make -j8\n"
    "  perftally stat --per-thread -e task-clock,page-faults -- ./job\n"
    "  perftally stat -a --by cpu -I 1000 --interval-count 5\n"
    "  perftally stat -a --per-die -I 1000 -e cas_count_read\n"
    "  perftally stat -p 410 --timeout 2000 --format csv -o counts.csv";

}  // namespace

int run_stat(std::span<const std::string> arguments) {
  MeasureOptions options{.default_fd = STDERR_FILENO};
  SharedFlags flags;
  Parser parser("stat", "Count events, as totals or exactly for each thread or die.",
                kStatExamples);
  add_shared_options(parser, options, flags);

  auto command = parser.parse(arguments);
  if (!command) return 0;
  options.command = std::move(*command);

  apply_shared_flags(flags, options);
  return measure(options);
}

}  // namespace perftally
