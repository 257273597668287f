// The statistics of `compare`: a summary of one measure's runs, and a confidence interval for the
// ratio of two means.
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
  std::optional<double> stddev;
  double min = 0;
  double median = 0;
  double max = 0;
  // The number of values that lie beyond Tukey's fences, and that also differ from the median by
  // more than 1% and by more than one count. They stay in the mean.
  std::size_t outliers = 0;
};

// `values` must not be empty.
SampleSummary summarize_sample(std::span<const double> values);

// The change from the mean before to the mean after, in percent of the mean before. The mean before
// may be 0, so a field may be infinite. No field is NaN or below -100.
struct RelativeChange {
  double percent = 0;
  // The confidence interval.
  double low = 0;
  double high = 0;
  // For independent values, the share of the variance that comes from the values before.
  double share_of_before = 0;

  // Returns whether the confidence interval contains 0, so that the change may be mere chance.
  bool is_noise() const { return low <= 0 && high >= 0; }
};

// Paired values have the same index and come from the same round, so noise that affected both
// cancels out. The values of a baseline are independent of the new ones.
enum class Pairing { kPaired, kIndependent };

// Computes the interval by Fieller's theorem, with Student's t. No value may be negative. The
// result is empty unless each side has at least two values.
std::optional<RelativeChange> relative_change(std::span<const double> before,
                                              std::span<const double> after, Pairing pairing,
                                              double confidence = kConfidence);

}  // namespace perftally
