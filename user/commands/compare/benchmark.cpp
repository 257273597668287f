#include "commands/compare/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

bool is_same_measure(const RunValues& one, const RunValues& other) {
  return equals_ignore_case(one.label(), other.label()) && one.unit == other.unit;
}

// An event may be named twice, as in two groups. Its second use then matches the reference's
// second.
const RunValues* find_same_measure(const BenchmarkCommand& measured, const RunValues& measure,
                                   const BenchmarkCommand& reference) {
  auto earlier = std::count_if(measured.measures.data(), &measure, [&](const RunValues& other) {
    return is_same_measure(other, measure);
  });
  for (const RunValues& other : reference.measures)
    if (is_same_measure(other, measure) && earlier-- == 0) return &other;
  return nullptr;
}

bool ran_in_same_rounds(const RunValues& one, const RunValues& other) {
  return std::ranges::equal(one.values, other.values, [](const auto& a, const auto& b) {
    return a.has_value() == b.has_value();
  });
}

CommandResult summarize_command(const BenchmarkCommand& measured) {
  CommandResult command{.measured = &measured};
  for (const RunValues& measure : measured.measures) {
    MeasureResult& line = command.measures.emplace_back(MeasureResult{.measure = &measure});
    if (measure.status() == Status::kCounted)
      line.summary = summarize_sample(measure.counted_values());
  }
  return command;
}

void compare_with_reference(const CommandResult& reference,
                            const std::optional<Threshold>& threshold, double gate_confidence,
                            CommandResult& command) {
  for (MeasureResult& line : command.measures) {
    const RunValues& measure = *line.measure;
    line.incomparable_reason = why_incomparable(*command.measured, measure, reference.measured);
    if (!line.incomparable_reason.empty()) continue;
    const RunValues& old = *find_same_measure(*command.measured, measure, *reference.measured);
    const bool paired = !reference.in_baseline && ran_in_same_rounds(old, measure);
    const bool is_gated = threshold && threshold->applies_to(measure);
    line.change = relative_change(old.counted_values(), measure.counted_values(),
                                  paired ? Pairing::kPaired : Pairing::kIndependent,
                                  is_gated ? gate_confidence : kConfidence);
    if (!line.change) line.incomparable_reason = line.summary ? "too few runs" : "not counted";
  }
}

// Bonferroni's correction, which is valid however the measures and the looks are correlated.
double confidence_per_interval(const Threshold& threshold, const Benchmark& benchmark,
                               bool has_baseline) {
  std::size_t gated = 0;
  for (std::size_t index = has_baseline ? 0 : 1; index < benchmark.commands.size(); ++index)
    for (const RunValues& measure : benchmark.commands[index].measures)
      gated += threshold.applies_to(measure) ? 1U : 0U;
  const std::size_t intervals = gated * threshold.looks;
  return intervals > 1 ? 1 - (1 - kConfidence) / static_cast<double>(intervals) : kConfidence;
}

ThresholdResult apply_threshold(const Threshold& threshold, std::vector<CommandResult>& commands) {
  std::optional<ThresholdResult> worst;
  for (CommandResult& command : commands) {
    for (MeasureResult& line : command.measures) {
      if (!command.reference || !threshold.applies_to(*line.measure)) continue;
      line.gate = ThresholdResult::kUnknown;
      if (line.change && line.change->high <= threshold.percent)
        line.gate = ThresholdResult::kPassed;
      if (line.change && line.change->low > threshold.percent) line.gate = ThresholdResult::kFailed;
      worst = std::max(worst, line.gate);
    }
  }
  return worst.value_or(ThresholdResult::kUnknown);
}

}  // namespace

std::vector<double> RunValues::counted_values() const {
  std::vector<double> result;
  for (const std::optional<double>& value : values)
    if (value) result.push_back(*value);
  return result;
}

Status RunValues::status() const {
  if (!supported) return Status::kNotSupported;
  return counted_values().empty() ? Status::kNotCounted : Status::kCounted;
}

const BenchmarkCommand& Baseline::counterpart(const Benchmark& now, std::size_t index) const {
  const std::vector<BenchmarkCommand>& old = benchmark.commands;
  for (const BenchmarkCommand& one : old)
    if (one.command == now.commands[index].command) return one;
  return old[old.size() == now.commands.size() ? index : 0];
}

RunOrder::RunOrder(std::size_t commands, std::uint64_t seed) : order_(commands), random_(seed) {
  std::iota(order_.begin(), order_.end(), 0);
}

const std::vector<std::size_t>& RunOrder::next_round() {
  if (rounds_++ % order_.size() == 0)
    std::ranges::shuffle(order_, random_);
  else
    std::rotate(order_.begin(), order_.begin() + 1, order_.end());
  return order_;
}

bool Threshold::applies_to(const RunValues& measure) const {
  return std::ranges::any_of(measures, [&](const std::string& name) {
    return equals_ignore_case(name, measure.name) || equals_ignore_case(name, measure.label());
  });
}

double parse_percentage(std::string_view option, std::string_view text) {
  constexpr double kMaxPercent = 1e6;
  std::string_view digits = trim(text);
  const bool marked = digits.ends_with('%');
  digits = trim(digits.substr(0, digits.size() - (marked ? 1 : 0)));
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);

  double percent = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, percent, std::chars_format::fixed);
  if (error != std::errc() || stop != end || !std::isfinite(percent) || percent <= -100 ||
      percent > kMaxPercent)
    throw Error(fmt::format("{} cannot be '{}'", option, text),
                "give a percentage above -100 and up to a million, such as 5% or 0.5%");
  if (!marked && percent != 0 && std::abs(percent) < 1)
    throw Error(fmt::format("{} {} could be a fraction or a percentage", option, digits),
                fmt::format("write {:g}% or {}%", percent * 100, digits));
  return percent;
}

std::string why_incomparable(const BenchmarkCommand& measured, const RunValues& measure,
                             const BenchmarkCommand* reference) {
  if (!measure.supported) return "not supported";
  if (measure.incomplete) return "incomplete";
  if (reference == nullptr) return "";
  const RunValues* old = find_same_measure(measured, measure, *reference);
  if (old == nullptr) return "not in the reference";
  if (old->status() != Status::kCounted) return "not counted in the reference";
  return old->counted_values().size() < 2 ? "too few runs" : "";
}

BenchmarkResult evaluate_benchmark(const Benchmark& benchmark,
                                   const std::optional<Baseline>& baseline,
                                   const std::optional<Threshold>& threshold) {
  BenchmarkResult result{.benchmark = &benchmark, .baseline = baseline ? &*baseline : nullptr};
  if (threshold)
    result.gate_confidence = confidence_per_interval(*threshold, benchmark, baseline.has_value());
  std::vector<CommandResult>& all = result.all;
  for (std::size_t index = 0; index < benchmark.commands.size(); ++index) {
    CommandResult command = summarize_command(benchmark.commands[index]);
    if (baseline) {
      const BenchmarkCommand& old = baseline->counterpart(benchmark, index);
      const auto shown = std::ranges::find(all, &old, &CommandResult::measured);
      command.reference = static_cast<std::size_t>(shown - all.begin());
      if (shown == all.end()) all.emplace_back(summarize_command(old)).in_baseline = true;
    } else if (index > 0) {
      command.reference = 0;
    }
    if (command.reference)
      compare_with_reference(all[*command.reference], threshold, result.gate_confidence, command);
    all.push_back(std::move(command));
  }
  if (threshold) {
    result.fail_above = threshold->percent;
    result.gate = apply_threshold(*threshold, all);
    // The user may have stopped the runs at a moment when they happened to look good.
    if (benchmark.interrupted) result.gate = std::max(*result.gate, ThresholdResult::kUnknown);
  }
  return result;
}

}  // namespace perftally
