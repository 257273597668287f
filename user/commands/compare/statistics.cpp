#include "commands/compare/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>
#include <vector>

namespace perftally {
namespace {

using Values = std::span<const double>;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

double size_of(Values values) {
  return static_cast<double>(values.size());
}

// Sums the differences from the first value, so that equal values give exactly that mean and no
// variance.
double mean_of(Values values) {
  double sum = 0;
  for (const double value : values) sum += value - values.front();
  return values.front() + sum / size_of(values);
}

double covariance(Values left, Values right) {
  const double left_mean = mean_of(left);
  const double right_mean = mean_of(right);
  double sum = 0;
  for (std::size_t at = 0; at < left.size(); ++at)
    sum += (left[at] - left_mean) * (right[at] - right_mean);
  return sum / (size_of(left) - 1);
}

double variance_of_mean(Values values) {
  return covariance(values, values) / size_of(values);
}

double quantile_of(Values sorted, double share) {
  const double position = share * (size_of(sorted) - 1);
  const double below = sorted[static_cast<std::size_t>(position)];
  const double above = sorted[static_cast<std::size_t>(std::ceil(position))];
  return below + (above - below) * (position - std::floor(position));
}

// The uncertainty of the residual: the mean after, minus `ratio` times the mean before.
struct Residual {
  double variance = 0;
  // The residual's covariance with the mean before.
  double covariance = 0;
  double degrees_of_freedom = 0;
  double share_of_before = 0;
};

Residual paired_residual(Values before, Values after, double ratio) {
  std::vector<double> residuals;
  residuals.reserve(before.size());
  for (std::size_t at = 0; at < before.size(); ++at)
    residuals.push_back(after[at] - ratio * before[at]);
  return {variance_of_mean(residuals), covariance(residuals, before) / size_of(residuals),
          size_of(residuals) - 1};
}

// The degrees of freedom are Welch's.
Residual independent_residual(Values before, Values after, double ratio) {
  const double of_before = ratio * ratio * variance_of_mean(before);
  const double variance = of_before + variance_of_mean(after);
  const double share = variance > 0 ? of_before / variance : 1;
  return {variance, -ratio * variance_of_mean(before),
          1 / (share * share / (size_of(before) - 1) +
               (1 - share) * (1 - share) / (size_of(after) - 1)),
          share};
}

double squared_t(double degrees_of_freedom, double confidence) {
  return std::pow(quantile(boost::math::students_t(degrees_of_freedom), (1 + confidence) / 2), 2);
}

bool may_be_zero(Values values, double t2) {
  return std::pow(mean_of(values), 2) <= t2 * variance_of_mean(values);
}

RelativeChange change_from_zero(Values after, double confidence) {
  if (mean_of(after) == 0) return {};
  return {kUnbounded,
          may_be_zero(after, squared_t(size_of(after) - 1, confidence)) ? -100 : kUnbounded,
          kUnbounded};
}

}  // namespace

SampleSummary summarize_sample(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  SampleSummary summary{.size = values.size(),
                        .mean = mean_of(values),
                        .min = sorted.front(),
                        .median = quantile_of(sorted, 0.5),
                        .max = sorted.back()};
  if (values.size() > 1) summary.stddev = std::sqrt(covariance(values, values));

  // For a count that hardly varies, the plain fences would flag every value that is off by one.
  const bool are_integers =
      std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  const double near = std::max(summary.median / 100, are_integers ? 1.0 : 0.0);
  const double first = quantile_of(sorted, 0.25);
  const double third = quantile_of(sorted, 0.75);
  const double low_fence = std::min(first - 1.5 * (third - first), summary.median - near);
  const double high_fence = std::max(third + 1.5 * (third - first), summary.median + near);
  for (const double value : values)
    summary.outliers += value < low_fence || value > high_fence ? 1 : 0;
  return summary;
}

std::optional<RelativeChange> relative_change(std::span<const double> before,
                                              std::span<const double> after, Pairing pairing,
                                              double confidence) {
  if (before.size() < 2 || after.size() < 2) return std::nullopt;
  const double base = mean_of(before);
  if (base == 0) return change_from_zero(after, confidence);

  const double ratio = mean_of(after) / base;
  const Residual residual = pairing == Pairing::kPaired
                                ? paired_residual(before, after, ratio)
                                : independent_residual(before, after, ratio);
  // The interval contains `ratio + u` where a u^2 + 2 b u - c <= 0. Expanding around the estimate,
  // and not around 0, avoids cancellation when the noise is small.
  const double t2 = squared_t(residual.degrees_of_freedom, confidence);
  const double a = base * base - t2 * variance_of_mean(before);
  const double b = t2 * residual.covariance;
  const double c = t2 * residual.variance;
  const double root = std::sqrt(std::max(b * b + a * c, 0.0));

  const double percent = std::max(100 * (mean_of(after) - base) / base, -100.0);
  RelativeChange change{percent, -100, kUnbounded, residual.share_of_before};
  if (a > 0) change.high = percent + 100 * std::max(root - b, 0.0) / a;
  // With a <= 0 the mean before may be 0. Negative ratios then solve the inequality too, but counts
  // cannot have them.
  if (!may_be_zero(after, t2))
    change.low = std::max(percent - (root > b ? 100 * c / (root - b) : 0), -100.0);
  return change;
}

}  // namespace perftally
