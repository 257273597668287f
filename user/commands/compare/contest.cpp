#include "commands/compare/contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

bool is_alike(const Measure& one, const Measure& other) {
  return same_letters(one.label(), other.label()) && one.unit == other.unit;
}

// An event may be named twice, as in two groups. Its second use then matches the reference's
// second.
const Measure* find_alike(const Contender& contender, const Measure& measure,
                          const Contender& reference) {
  auto earlier = std::count_if(contender.measures.data(), &measure,
                               [&](const Measure& other) { return is_alike(other, measure); });
  for (const Measure& other : reference.measures)
    if (is_alike(other, measure) && earlier-- == 0) return &other;
  return nullptr;
}

bool ran_in_same_rounds(const Measure& one, const Measure& other) {
  return std::equal(one.values.begin(), one.values.end(), other.values.begin(), other.values.end(),
                    [](const auto& a, const auto& b) { return a.has_value() == b.has_value(); });
}

Standing standing_of(const Contender& contender) {
  Standing standing{.contender = &contender};
  for (const Measure& measure : contender.measures) {
    MeasureStanding& line = standing.measures.emplace_back(MeasureStanding{.measure = &measure});
    if (measure.status() == Status::kCounted) line.summary = summarize_sample(measure.known());
  }
  return standing;
}

void hold_against(const Standing& reference, const std::optional<Threshold>& threshold,
                  double gate_confidence, Standing& standing) {
  for (MeasureStanding& line : standing.measures) {
    const Measure& measure = *line.measure;
    line.obstacle = obstacle_to(*standing.contender, measure, reference.contender);
    if (!line.obstacle.empty()) continue;
    const Measure& old = *find_alike(*standing.contender, measure, *reference.contender);
    const bool paired = !reference.in_baseline && ran_in_same_rounds(old, measure);
    const bool is_gated = threshold && threshold->covers(measure);
    line.change = relative_change(old.known(), measure.known(),
                                  paired ? Pairing::kPaired : Pairing::kIndependent,
                                  is_gated ? gate_confidence : kConfidence);
    if (!line.change) line.obstacle = line.summary ? "too few runs" : "not counted";
  }
}

// Bonferroni's correction, which is valid however the quantities and the looks are correlated.
double confidence_of_each(const Threshold& threshold, const Contest& contest, bool has_baseline) {
  std::size_t gated = 0;
  for (std::size_t index = has_baseline ? 0 : 1; index < contest.contenders.size(); ++index)
    for (const Measure& measure : contest.contenders[index].measures)
      gated += threshold.covers(measure) ? 1U : 0U;
  const std::size_t intervals = gated * threshold.looks;
  return intervals > 1 ? 1 - (1 - kConfidence) / static_cast<double>(intervals) : kConfidence;
}

Ruling rule_on(const Threshold& threshold, std::vector<Standing>& standings) {
  std::optional<Ruling> worst;
  for (Standing& standing : standings) {
    for (MeasureStanding& line : standing.measures) {
      if (!standing.reference || !threshold.covers(*line.measure)) continue;
      line.ruling = Ruling::kUnknown;
      if (line.change && line.change->high <= threshold.percent) line.ruling = Ruling::kPassed;
      if (line.change && line.change->low > threshold.percent) line.ruling = Ruling::kFailed;
      worst = std::max(worst, line.ruling);
    }
  }
  return worst.value_or(Ruling::kUnknown);
}

}  // namespace

std::vector<double> Measure::known() const {
  std::vector<double> result;
  for (const std::optional<double>& value : values)
    if (value) result.push_back(*value);
  return result;
}

Status Measure::status() const {
  if (!supported) return Status::kNotSupported;
  return known().empty() ? Status::kNotCounted : Status::kCounted;
}

const Contender& Baseline::counterpart(const Contest& now, std::size_t index) const {
  const std::vector<Contender>& old = contest.contenders;
  for (const Contender& one : old)
    if (one.command == now.contenders[index].command) return one;
  return old[old.size() == now.contenders.size() ? index : 0];
}

Rota::Rota(std::size_t commands, std::uint64_t seed) : order_(commands), random_(seed) {
  std::iota(order_.begin(), order_.end(), 0);
}

const std::vector<std::size_t>& Rota::next_round() {
  if (rounds_++ % order_.size() == 0)
    std::shuffle(order_.begin(), order_.end(), random_);
  else
    std::rotate(order_.begin(), order_.begin() + 1, order_.end());
  return order_;
}

bool Threshold::covers(const Measure& measure) const {
  return std::any_of(measures.begin(), measures.end(), [&](const std::string& name) {
    return same_letters(name, measure.name) || same_letters(name, measure.label());
  });
}

double parse_percentage(std::string_view option, std::string_view text) {
  constexpr double kMostPercent = 1e6;
  std::string_view digits = trim(text);
  const bool marked = digits.ends_with('%');
  digits = trim(digits.substr(0, digits.size() - (marked ? 1 : 0)));
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);

  double percent = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, percent, std::chars_format::fixed);
  if (error != std::errc() || stop != end || !std::isfinite(percent) || percent <= -100 ||
      percent > kMostPercent)
    throw Error(fmt::format("{} cannot be '{}'", option, text),
                "give a percentage above -100 and up to a million, such as 5% or 0.5%");
  if (!marked && percent != 0 && std::abs(percent) < 1)
    throw Error(fmt::format("{} {} could be a fraction or a percentage", option, digits),
                fmt::format("write {:g}% or {}%", percent * 100, digits));
  return percent;
}

std::string obstacle_to(const Contender& contender, const Measure& measure,
                        const Contender* reference) {
  if (!measure.supported) return "not supported";
  if (measure.incomplete) return "incomplete";
  if (reference == nullptr) return "";
  const Measure* old = find_alike(contender, measure, *reference);
  if (old == nullptr) return "not in the reference";
  if (old->status() != Status::kCounted) return "not counted in the reference";
  return old->known().size() < 2 ? "too few runs" : "";
}

Standings judge_contest(const Contest& contest, const std::optional<Baseline>& baseline,
                        const std::optional<Threshold>& threshold) {
  Standings standings{.contest = &contest, .baseline = baseline ? &*baseline : nullptr};
  if (threshold)
    standings.gate_confidence = confidence_of_each(*threshold, contest, baseline.has_value());
  std::vector<Standing>& all = standings.all;
  for (std::size_t index = 0; index < contest.contenders.size(); ++index) {
    Standing standing = standing_of(contest.contenders[index]);
    if (baseline) {
      const Contender& old = baseline->counterpart(contest, index);
      const auto shown = std::find_if(all.begin(), all.end(),
                                      [&](const Standing& one) { return one.contender == &old; });
      standing.reference = static_cast<std::size_t>(shown - all.begin());
      if (shown == all.end()) all.emplace_back(standing_of(old)).in_baseline = true;
    } else if (index > 0) {
      standing.reference = 0;
    }
    if (standing.reference)
      hold_against(all[*standing.reference], threshold, standings.gate_confidence, standing);
    all.push_back(std::move(standing));
  }
  if (threshold) {
    standings.fail_above = threshold->percent;
    standings.ruling = rule_on(*threshold, all);
    // The user may have stopped the runs at a moment when they happened to look good.
    if (contest.interrupted) standings.ruling = std::max(*standings.ruling, Ruling::kUnknown);
  }
  return standings;
}

}  // namespace perftally
