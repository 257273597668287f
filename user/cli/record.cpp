// `perftally record`: sample, add up in the kernel, and print.
#include <fmt/core.h>

#include <limits>

#include "base/error.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/measure.h"
#include "host/limits.h"

namespace perftally {
namespace {

constexpr const char* kRecordExamples =
    "  perftally record -- make -j8\n"
    "  perftally record -e '{cpu-clock,page-faults}:S' --by process -- ./job\n"
    "  perftally record -p 410 -I 1000 --format json\n"
    "  perftally record -e mem-loads --by mem -- ./job\n"
    "  perftally record -a --by comm --timeout 5000";

void add_rate_options(Parser& parser, std::optional<SampleRate>& rate) {
  // The kernel refuses a period with the top bit set.
  constexpr std::uint64_t kMost = std::numeric_limits<std::int64_t>::max();
  const auto set = [&rate](SampleRate::Kind kind, std::uint64_t value) {
    if (rate && rate->kind != kind) throw Error("-F and -c exclude each other", "give one of them");
    rate = {kind, value};
  };
  parser.option(
      "-F,--freq", "HZ", fmt::format("Samples per second, or max (default {})", kDefaultFrequency),
      [set](const std::string& text) {
        const bool most = same_letters(trim(text), "max");
        set(SampleRate::Kind::kFrequency, most ? max_sample_rate().value_or(kDefaultFrequency)
                                               : parse_number("-F", text, 1, kMost));
      });
  parser.option("-c,--count", "PERIOD", "Sample once in this many counts",
                [set](const std::string& text) {
                  set(SampleRate::Kind::kPeriod, parse_number("-c", text, 1, kMost));
                });
}

std::optional<Format> format_for(const std::optional<std::string>& path) {
  const std::string name = lower(path.value_or(""));
  if (name.ends_with(".json")) return Format::kJson;
  if (name.ends_with(".csv")) return Format::kCsv;
  return std::nullopt;
}

}  // namespace

int run_record(std::span<const std::string> arguments) {
  MeasureOptions options{.request = {.sampling = true}};
  SharedFlags flags;
  Parser parser("record",
                "Sample events, add them up in the kernel, and print each thread's share.",
                kRecordExamples);
  add_shared_options(parser, options, flags);
  add_rate_options(parser, options.request.rate);
  parser.flag("-W,--weight", "Histograms of the samples' weights, such as load latency",
              [&] { options.request.weights = true; });
  parser.flag("-d,--data", "The same, and also for each memory level",
              [&] { options.request.data_sources = true; });

  auto command = parser.parse(arguments);
  if (!command) return 0;
  options.command = std::move(*command);

  if (!options.request.keys.any()) options.request.keys.thread = true;
  if (!flags.format) flags.format = format_for(options.output_path);
  // As in perf, where `stat -t` does follow children.
  if (!flags.tids.empty()) flags.follow_children = false;
  apply_shared_flags(flags, options);
  return measure(std::move(options));
}

}  // namespace perftally
