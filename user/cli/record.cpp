// `perftally record`: sample, add up in the kernel, and print.
#include "cli/commands.h"
#include "cli/measure.h"

namespace perftally {
namespace {

constexpr const char* kRecordExamples =
    "  perftally record -- make -j8\n"
    "  perftally record -e '{cpu-clock,page-faults}:S' --by process -- ./job\n"
    "  perftally record -p 410 -I 1000 --format json\n"
    "  perftally record -e mem-loads --by mem -- ./job\n"
    "  perftally record -a --by comm --timeout 5000";

}  // namespace

int run_record(std::span<const std::string> arguments) {
  MeasureOptions options{.request = {.sampling = true}};
  SharedFlags flags;
  Parser parser("record",
                "Sample events, add them up in the kernel, and print each thread's share.",
                kRecordExamples);
  add_shared_options(parser, options, flags);
  add_sampling_options(parser, options.request);

  auto command = parser.parse(arguments);
  if (!command) return 0;
  options.command = std::move(*command);

  if (!options.request.keys.any()) options.request.keys.thread = true;
  options.view.take_format_from_path();
  apply_shared_flags(flags, options);
  return measure(std::move(options));
}

}  // namespace perftally
