// `perftally compare`: runs commands in alternation, and compares them with the first or with a
// baseline.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/output/destinations.h"
#include "commands/compare/print_contest.h"
#include "commands/compare/runner.h"
#include "commands/compare/stopping_rule.h"
#include "host/identity.h"

namespace perftally {
namespace {

constexpr std::size_t kLargestBaselineMib = 64;
// When runs have been added for this long, an undecided gate gets no further round.
constexpr std::uint64_t kMaxAddedMinutes = 10;

Baseline load_baseline(const std::string& path) {
  const std::string action = fmt::format("cannot read the baseline '{}'", path);
  const Fd file = checked_fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                             action);
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0) throw system_error(action, errno);
    text.append(block.data(), static_cast<std::size_t>(size));
    if (text.size() > kLargestBaselineMib << 20U)
      throw Error(fmt::format("{}: it is larger than {} MiB", action, kLargestBaselineMib),
                  "name the JSON of `perftally compare`, with fewer runs or events if need be");
  }
  return {path, read_contest_json(text, path)};
}

void warn_of_baseline(const Baseline& baseline, const Contest& contest) {
  const Contest& old = baseline.contest;
  if (old.interrupted) print_warning("a signal ended the runs of the baseline early");
  if (old.machine != contest.machine)
    print_warning("the baseline is from another kind of machine: " + old.machine);
  for (std::size_t index = 0; index < contest.contenders.size(); ++index) {
    const std::string& command = contest.contenders[index].command;
    const std::string& other = baseline.counterpart(contest, index).command;
    if (old.contenders.size() > 1 && other != command)
      print_warning(
          fmt::format("the baseline lacks '{}', so it is compared with '{}'", command, other));
  }
}

std::vector<std::string> labels_of(const std::vector<Measure>& measures) {
  std::vector<std::string> labels;
  labels.reserve(measures.size());
  for (const Measure& measure : measures) labels.push_back(measure.label());
  return labels;
}

Threshold choose_threshold(const CompareOptions& options, const std::vector<Measure>& measures) {
  Threshold threshold{.percent = *options.fail_above,
                      .looks = options.runs ? 1 : kRunsAtLooks.size()};
  const std::vector<std::string> labels = labels_of(measures);
  const auto is_measured = [&](const std::string& name) {
    const Threshold alone{.measures = {name}};
    return std::any_of(measures.begin(), measures.end(),
                       [&](const Measure& measure) { return alone.covers(measure); });
  };
  for (const std::string& list : options.gated) {
    // An event's terms contain commas too, so try the whole list as one name first.
    for (const std::string_view name : is_measured(list) || split(list, ",").empty()
                                           ? std::vector<std::string_view>{list}
                                           : split(list, ","))
      if (!is_measured(threshold.measures.emplace_back(name)))
        throw Error(fmt::format("--gate names '{}', which is not measured", name),
                    fmt::format("add it with -e, or choose from {}", join(labels, ", ")));
  }
  if (options.gated.empty() && options.events.empty())
    threshold.measures = {std::string(kWallTime)};
  if (threshold.measures.empty())
    threshold.measures = {labels.begin() + kFirstEventAt, labels.end()};
  return threshold;
}

// Throws if the gate could never be evaluated. This comes before the runs, which may take long.
void check_gate(const Threshold& threshold, const Contest& contest,
                const std::optional<Baseline>& baseline) {
  for (std::size_t index = 0; index < contest.contenders.size(); ++index) {
    const Contender& contender = contest.contenders[index];
    const Contender* old = baseline ? &baseline->counterpart(contest, index) : nullptr;
    for (const Measure& measure : contender.measures) {
      const std::string obstacle = obstacle_to(contender, measure, old);
      if (obstacle.empty() || !threshold.covers(measure)) continue;
      if (!measure.supported)
        throw Error(fmt::format("--fail-above cannot evaluate {}, which is not supported here",
                                measure.label()),
                    "leave it out, or choose the gated measures with --gate");
      throw Error(fmt::format("--fail-above cannot compare {} with the baseline '{}': {}",
                              measure.label(), baseline->path, obstacle),
                  fmt::format("it has {} of {}; save it again with the same -e and privileges",
                              count_of(old->runs(), "run"), join(labels_of(old->measures), ", ")));
    }
  }
}

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear_status(); }

  void add_runs(std::size_t runs) { total_ += runs; }

  // Drawing wakes the terminal, so it is done seldom, and never during a run.
  void begin_run(bool is_warmup) {
    constexpr std::size_t kWidth = 20;
    const std::size_t done = begun_++;
    const std::uint64_t now = now_ns();
    if (done > 0 && now - drawn_ns_ < 100 * kNsPerMs) return;
    drawn_ns_ = now;
    std::string text =
        fmt::format("[{:<{}}] run {} of {}", std::string(done * kWidth / total_, '#'), kWidth,
                    done + 1, total_);
    if (is_warmup) text += ", warming up";
    if (done > 0) {
      const std::uint64_t left = (now - began_ns_) / done * (total_ - done) / kNsPerSecond + 1;
      text += fmt::format(", {}:{:02} left", left / 60, left % 60);
    }
    show_status(text);
  }

 private:
  std::size_t total_ = 0;
  std::size_t begun_ = 0;
  std::uint64_t began_ns_ = now_ns();
  std::uint64_t drawn_ns_ = 0;
};

// Runs the warm-up and the measured rounds. Each round runs every command once.
class RoundRunner {
 public:
  RoundRunner(const CompareOptions& options, CompareRunner& runner)
      : options_(options), runner_(runner) {}

  // Returns the signal that ended the rounds early, or 0.
  int run(Contest& contest, const std::optional<Baseline>& baseline,
          const std::optional<Threshold>& threshold) {
    const std::size_t commands = contest.contenders.size();
    const std::size_t runs = options_.runs.value_or(kRunsAtLooks.front());
    progress_.add_runs((options_.warmups + runs) * commands);
    std::vector<Contender> discarded = contest.contenders;
    Rota warmup_order(commands, std::random_device()());
    Rota order(commands, std::random_device()());
    if (!play(options_.warmups, warmup_order, discarded, true) ||
        !play(runs, order, contest.contenders, false) || !threshold || threshold->looks == 1)
      return signal_;

    deadline_ns_ = now_ns() + kMaxAddedMinutes * 60 * kNsPerSecond;
    run_until_decided(contest, baseline, *threshold, [&](std::size_t rounds) {
      progress_.add_runs(rounds * commands);
      return play(rounds, order, contest.contenders, false);
    });
    return signal_;
  }

 private:
  // Returns false if a signal or the deadline came first.
  bool play(std::size_t rounds, Rota& order, std::vector<Contender>& contenders, bool is_warmup) {
    for (std::size_t round = 0; round < rounds; ++round) {
      if (now_ns() >= deadline_ns_) return false;
      for (const std::size_t index : order.next_round()) {
        if (!options_.show_output) progress_.begin_run(is_warmup);
        signal_ = runner_.run(index, contenders[index]);
        if (signal_ != 0) return false;
      }
    }
    return true;
  }

  const CompareOptions& options_;
  CompareRunner& runner_;
  ProgressBar progress_;
  std::uint64_t deadline_ns_ = UINT64_MAX;
  int signal_ = 0;
};

int conclude_gate(const Standings& standings, bool allow_undecided) {
  for (const std::string& sentence : explain_rulings(standings, Ruling::kFailed))
    print_error(Error(sentence));
  if (standings.ruling != Ruling::kUnknown) return standings.ruling == Ruling::kFailed ? 1 : 0;

  const std::vector<std::string> sentences = explain_rulings(standings, Ruling::kUnknown);
  std::size_t undecided = 0;
  bool needs_longer_baseline = false;
  for (const Standing& standing : standings.all) {
    for (const MeasureStanding& line : standing.measures) {
      if (!is_undecided(line)) continue;
      ++undecided;
      needs_longer_baseline |= is_limited_by_baseline(standings, line);
    }
  }
  if (undecided == 0 || undecided < sentences.size())
    throw Error(join(sentences, "\n"),
                "a gate needs two counted runs on each side; --gate chooses the gated measures");
  if (allow_undecided) {
    for (const std::string& sentence : sentences) print_warning(sentence);
    return 0;
  }
  const std::string remedy =
      needs_longer_baseline
          ? "the baseline's own runs vary too much to decide; save it again with a larger -r"
          : fmt::format("{} vary too much to decide; ask for more with -r",
                        count_of(standings.contest->contenders.back().runs(), "run"));
  throw Error(join(sentences, "\n"),
              remedy + ", gate on a steadier event, or let this pass with --allow-undecided");
}

int compare(const CompareOptions& options) {
  std::optional<Baseline> baseline;
  if (options.baseline) {
    refuse_overwriting(options.outputs, *options.baseline);
    baseline = load_baseline(*options.baseline);
  }
  // The outputs are opened before signals are blocked, so that Ctrl-C still works while a named
  // pipe waits for its reader.
  Destinations destinations(options.outputs);
  const Launcher launcher;
  CompareRunner runner(options, launcher);

  Contest contest{.warmups = options.warmups, .machine = describe_host()};
  for (const std::string& command : options.commands)
    contest.contenders.push_back({.command = command, .measures = runner.measures()});
  std::optional<Threshold> threshold;
  if (options.fail_above) threshold = choose_threshold(options, runner.measures());
  if (threshold) check_gate(*threshold, contest, baseline);
  if (baseline) warn_of_baseline(*baseline, contest);

  const int signal = RoundRunner(options, runner).run(contest, baseline, threshold);
  contest.interrupted = signal != 0;
  if (std::all_of(contest.contenders.begin(), contest.contenders.end(),
                  [](const Contender& contender) { return contender.runs() == 0; })) {
    print_warning("a signal came before any run was measured, so there are no results");
    return 128 + signal;
  }

  // In the order of CompareFormat.
  constexpr std::array kWriters{write_contest_table, write_contest_json, write_contest_markdown};
  const Standings standings = judge_contest(contest, baseline, threshold);
  destinations.write_and_close([&](std::size_t index, const Sink& sink) {
    kWriters.at(options.outputs[index].format)(standings, sink);
  });
  return signal != 0 ? 128 + signal : conclude_gate(standings, options.allow_undecided);
}

}  // namespace

int run_compare(std::span<const std::string> arguments) {
  const std::optional<CompareOptions> options = parse_compare_options(arguments);
  try {
    return options ? compare(*options) : 0;
  } catch (const CommandFailure& failure) {
    print_error(failure);
    return failure.exit_status();
  }
}

}  // namespace perftally
