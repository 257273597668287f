// `perftally record` samples events, adds the samples up in the kernel, and prints the result.
#include "base/error.h"
#include "cli/commands.h"
#include "cli/options/stack_options.h"
#include "cli/run/measure.h"

namespace perftally {
namespace {

constexpr const char* kRecordExamples =
    "  perftally record -- make -j8\n"
    "  perftally record -g -- ./job\n"
    "  perftally record -e cpu-clock,page-faults -o profile.html -o profile.pprof -- ./job\n"
    "  perftally record -e '{cpu-clock,page-faults}:S' --by process -- ./job\n"
    "  perftally record -p 410 -I 1s --format json\n"
    "  perftally record -e mem-loads --by mem -- ./job\n"
    "  perftally record -a --by comm --timeout 5s";

}  // namespace

int run_record(std::span<const std::string> arguments) {
  MeasureOptions options{.request = {.sampling = true}};
  SharedFlags flags;
  Parser parser(
      "record",
      "Sample events, add them up in the kernel, and print the share of each thread or function.",
      kRecordExamples);
  add_shared_options(parser, options, flags);
  parser.option("-D,--delay", "TIME", "Start counting after a time such as 2s (default unit: ms)",
                [&](const std::string& text) { options.schedule.delay_ns = parse_delay(text); });
  add_sampling_options(parser, options.request);
  add_stack_options(parser, options.view, options.request.stacks, true);

  auto command = parser.parse(arguments);
  if (!command) return 0;
  options.command = std::move(*command);

  Request& request = options.request;
  const bool by_interval = options.schedule.interval_ns.has_value();
  options.view.choose_formats(options.view.choices(true, by_interval));
  request.keys = plan_stacks(request.keys, by_interval, options.view, request.stacks);
  if (!request.keys.any()) request.keys.thread = true;
  if (request.stacks.kind == StackPlan::Kind::kDwarf &&
      request.engine.value_or(EngineKind::kUser) != EngineKind::kUser)
    throw Error("BPF cannot unwind by DWARF, so --call-graph dwarf runs on the user engine",
                "leave out --engine, or use -g");
  apply_shared_flags(flags, options);
  return measure(options);
}

}  // namespace perftally
