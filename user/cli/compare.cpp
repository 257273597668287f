// `perftally compare`: run commands in turns, and hold them against the first or a baseline.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/compare_runner.h"
#include "cli/console.h"
#include "cli/destination.h"
#include "host/identity.h"
#include "output/contest.h"

namespace perftally {
namespace {

constexpr std::size_t kLargestBaselineMib = 64;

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
          fmt::format("the baseline lacks '{}', so that is held against '{}'", command, other));
  }
}

std::vector<std::string> labels_of(const std::vector<Measure>& measures) {
  std::vector<std::string> labels;
  labels.reserve(measures.size());
  for (const Measure& measure : measures) labels.push_back(measure.label());
  return labels;
}

Threshold choose_threshold(const CompareOptions& options, const std::vector<Measure>& measures) {
  Threshold threshold{*options.fail_above};
  const std::vector<std::string> labels = labels_of(measures);
  const auto is_measured = [&](const std::string& name) {
    const Threshold alone{.measures = {name}};
    return std::any_of(measures.begin(), measures.end(),
                       [&](const Measure& measure) { return alone.covers(measure); });
  };
  for (const std::string& list : options.gated) {
    // The terms of an event have commas too.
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

// Before the runs, which may take long.
void check_gate(const Threshold& threshold, const Contest& contest,
                const std::optional<Baseline>& baseline) {
  for (std::size_t index = 0; index < contest.contenders.size(); ++index) {
    const Contender& contender = contest.contenders[index];
    const Contender* old = baseline ? &baseline->counterpart(contest, index) : nullptr;
    for (const Measure& measure : contender.measures) {
      const std::string obstacle = obstacle_to(contender, measure, old);
      if (obstacle.empty() || !threshold.covers(measure)) continue;
      if (!measure.supported)
        throw Error(fmt::format("--fail-above cannot judge {}, which is not supported here",
                                measure.label()),
                    "leave it out, or name what the gate holds for with --gate");
      throw Error(fmt::format("--fail-above cannot judge {} by the baseline '{}': {}",
                              measure.label(), baseline->path, obstacle),
                  fmt::format("it has {} of {}; save it again with the same -e and rights",
                              count_of(old->runs(), "run"), join(labels_of(old->measures), ", ")));
    }
  }
}

class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total) : total_(total) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear_status(); }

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
  std::size_t total_;
  std::size_t begun_ = 0;
  std::uint64_t began_ns_ = now_ns();
  std::uint64_t drawn_ns_ = 0;
};

// Returns the signal that ended them early, or 0.
int run_rounds(const CompareOptions& options, CompareRunner& runner, Contest& contest) {
  const std::size_t commands = contest.contenders.size();
  ProgressBar progress((options.warmups + options.runs) * commands);
  const auto play = [&](std::size_t rounds, std::vector<Contender>& contenders, bool is_warmup) {
    Rota rota(commands, std::random_device()());
    for (std::size_t round = 0; round < rounds; ++round) {
      for (const std::size_t index : rota.next_round()) {
        if (!options.show_output) progress.begin_run(is_warmup);
        if (const int signal = runner.run(index, contenders[index])) return signal;
      }
    }
    return 0;
  };
  std::vector<Contender> discarded = contest.contenders;
  const int signal = play(options.warmups, discarded, true);
  return signal != 0 ? signal : play(options.runs, contest.contenders, false);
}

int conclude_gate(const Standings& standings) {
  for (const std::string& sentence : explain_rulings(standings, Ruling::kFailed))
    print_error(Error(sentence));
  if (standings.ruling == Ruling::kUnknown)
    throw Error(join(explain_rulings(standings, Ruling::kUnknown), "\n"),
                "a gate needs two counted runs on each side; --gate names what it holds for");
  return standings.ruling == Ruling::kFailed ? 1 : 0;
}

int compare(const CompareOptions& options) {
  std::optional<Baseline> baseline;
  if (options.baseline) {
    refuse_overwriting(options.path, *options.baseline);
    baseline = load_baseline(*options.baseline);
  }
  // Before signals are blocked, so that Ctrl-C still works while a named pipe waits for its reader.
  Destination destination(options.path, STDOUT_FILENO);
  destination.require_room();
  const Launcher launcher;
  CompareRunner runner(options, launcher);

  Contest contest{.warmups = options.warmups, .machine = describe_host()};
  for (const std::string& command : options.commands)
    contest.contenders.push_back({.command = command, .measures = runner.measures()});
  std::optional<Threshold> threshold;
  if (options.fail_above) threshold = choose_threshold(options, runner.measures());
  if (threshold) check_gate(*threshold, contest, baseline);
  if (baseline) warn_of_baseline(*baseline, contest);

  const int signal = run_rounds(options, runner, contest);
  contest.interrupted = signal != 0;
  if (std::all_of(contest.contenders.begin(), contest.contenders.end(),
                  [](const Contender& contender) { return contender.runs() == 0; })) {
    print_warning("a signal came before any run was measured, so there are no results");
    return 128 + signal;
  }

  // In the order of CompareFormat.
  constexpr std::array kWriters{write_contest_table, write_contest_json, write_contest_markdown};
  const Standings standings = judge_contest(contest, baseline, threshold);
  kWriters.at(static_cast<std::size_t>(options.format))(
      standings, [&](std::string_view text) { destination.write(text); });
  destination.commit();
  return signal != 0 ? 128 + signal : conclude_gate(standings);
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
