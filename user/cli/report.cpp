// `perftally report`: the views of `record`, from a perf.data file.
#include <unistd.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/reading_watch.h"
#include "cli/reporter.h"
#include "session/replay.h"

namespace perftally {
namespace {

constexpr const char* kReportExamples =
    "  perftally report perf.data\n"
    "  perftally report perf.data --by process --format json\n"
    "  perf record -o - -- ./job | perftally report -\n"
    "  perftally report stat.data --per-die -I 1000";

struct ReportOptions {
  std::string input;
  View view;
  ReplayRequest request;
  bool wants_weights = false;
};

std::optional<ReportOptions> parse_report(std::span<const std::string> arguments) {
  ReportOptions options;
  std::vector<std::string> inputs;
  Keys keys;
  Parser parser("report",
                "Print the rows of a perf.data file (by default perf.data), of a folder of "
                "`perf record --threads`, or with - of standard input.",
                kReportExamples, Parser::Takes::kFile);
  parser.section("Input");
  parser.option("-i,--input", "FILE", "The same as FILE",
                [&](const std::string& text) { inputs.push_back(text); });
  add_interval_option(parser, options.request.interval_ns);
  parser.section("Output");
  add_key_options(parser, options.view, keys, options.request.merge);
  add_view_options(parser, options.view);
  parser.flag("-W,--weight,-d,--data", "Warn if the file has no weights; they are always shown",
              [&] { options.wants_weights = true; });

  const auto files = parser.parse(arguments);
  if (!files) return std::nullopt;
  inputs.insert(inputs.end(), files->begin(), files->end());
  if (inputs.size() > 1) throw Error("report reads one recording", "name a single file or folder");
  options.input = inputs.empty() ? "perf.data" : inputs.front();
  if (keys.any()) options.request.keys = keys;
  options.view.take_format_from_path();
  return options;
}

}  // namespace

int run_report(std::span<const std::string> arguments) {
  auto options = parse_report(arguments);
  if (!options) return 0;
  Recording recording{FileSet(options->input)};
  refuse_overwriting(options->view.path, options->input);
  Destination destination(options->view.path, STDOUT_FILENO);
  const Signals signals;
  const ReadingWatch watch(recording, signals);
  destination.give_up_when([&] { return watch.signal() != 0 || signals.take(); });

  Reporter reporter(options->view, options->request.interval_ns.has_value(), destination);
  std::optional<Replay> replay;
  options->request.on_interval = [&](Snapshot snapshot) {
    clear_status();
    reporter.print_interval(replay->info(), std::move(snapshot));
  };
  replay.emplace(recording, options->request, console_messages(options->view.verbose));
  Snapshot last = replay->run();
  clear_status();
  const RunInfo run = replay->info();
  reporter.print_last(run, std::move(last));
  if (options->wants_weights && !run.weighing)
    print_warning(recording.name() + " has no weights; `perf record -W` keeps them");
  return watch.signal() != 0 ? 128 + watch.signal() : 0;
}

}  // namespace perftally
