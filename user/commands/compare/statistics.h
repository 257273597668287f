// What repeated measurements say of one quantity, and of the ratio of two.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace perftally {

inline constexpr double kConfidence = 0.95;

struct SampleSummary {
  std::size_t size = 0;
  double mean = 0;
  // Empty for a single value.
  std::optional<double> deviation;
  double min = 0;
  double median = 0;
  double max = 0;
  // Values beyond Tukey's fences that are also more than 1%, and one count, from the median.
  std::size_t outliers = 0;
};

// Needs a value.
SampleSummary summarize_sample(std::span<const double> values);

// How far one mean lies above another, in percent of that other. Each figure is infinite where it
// has no bound, as that other may be 0. None is NaN, or below -100.
struct RelativeChange {
  double percent = 0;
  // The confidence interval.
  double low = 0;
  double high = 0;
  // For independent values: the part of the uncertainty, as a variance, that those before cause.
  double share_of_before = 0;

  bool is_noise() const { return low <= 0 && high >= 0; }
};

// Paired values have the same index, and were taken together: what disturbed both then cancels.
enum class Pairing { kPaired, kIndependent };

// By Fieller's theorem, with Student's t. No value may be negative. Empty unless each side has two.
std::optional<RelativeChange> relative_change(std::span<const double> before,
                                              std::span<const double> after, Pairing pairing,
                                              double confidence = kConfidence);

}  // namespace perftally
