// Summaries, and the interval of a ratio: against tables, and by how often it is wrong.
#include "commands/compare/statistics.h"

#include <cmath>
#include <numeric>
#include <random>

#include "support/property.h"

namespace perftally::test {
namespace {

using Reals = std::vector<double>;

constexpr auto kPaired = Pairing::kPaired;
constexpr auto kIndependent = Pairing::kIndependent;

double plain_mean(const Reals& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double squared_error(const Reals& values) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value - plain_mean(values), 2);
  return sum / static_cast<double>(values.size() * (values.size() - 1));
}

// Draws one round: the value before, and the one after.
using Draw = std::function<std::pair<double, double>(std::mt19937_64&)>;

// The share of intervals that leave out the true change.
double miss_rate(const Draw& draw, std::size_t runs, Pairing pairing, double true_percent = 0) {
  constexpr int kTrials = 4000;
  std::mt19937_64 random(20261226);
  int misses = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Reals before(runs);
    Reals after(runs);
    for (std::size_t run = 0; run < runs; ++run) std::tie(before[run], after[run]) = draw(random);
    const RelativeChange change = relative_change(before, after, pairing).value();
    const bool holds = true_percent == 0
                           ? change.is_noise()
                           : change.low <= true_percent && true_percent <= change.high;
    misses += holds ? 0 : 1;
  }
  return static_cast<double>(misses) / kTrials;
}

template <class Distribution>
Draw both_from(Distribution distribution) {
  return [distribution](std::mt19937_64& random) mutable {
    return std::pair<double, double>{distribution(random), distribution(random)};
  };
}

// Three standard errors of a rate of 5% in 4,000 trials.
constexpr double kRateMargin = 0.0104;

TEST(Statistics, ASummaryHasTheTextbookFigures) {
  const SampleSummary summary = summarize_sample(Reals{9, 2, 4, 4, 5, 4, 5, 7});
  EXPECT_DOUBLE_EQ(summary.mean, 5);
  EXPECT_DOUBLE_EQ(summary.stddev.value(), std::sqrt(32.0 / 7));
  EXPECT_EQ(summary.min, 2);
  EXPECT_EQ(summary.median, 4.5);
  EXPECT_EQ(summary.max, 9);
  // The quartiles are 4 and 5.5, so the fences are 1.75 and 7.75.
  EXPECT_EQ(summary.outliers, 1U);
  EXPECT_FALSE(summarize_sample(Reals{3}).stddev);
}

TEST(Statistics, ACountThatIsOffByOneIsNoOutlier) {
  EXPECT_EQ(summarize_sample(Reals{5000, 5000, 5001, 5000, 5000, 5000}).outliers, 0U);
  EXPECT_EQ(summarize_sample(Reals{49, 49, 50, 49, 48, 49}).outliers, 0U);
  EXPECT_EQ(summarize_sample(Reals{0.1, 0.1, 0.9, 0.1, 0.1, 0.1}).outliers, 1U);
  EXPECT_EQ(summarize_sample(Reals{5000, 5000, 6000, 5000, 4000, 5000}).outliers, 2U);
}

TEST(Statistics, APairedIntervalEndsWhereTheTTestTurns) {
  const Reals before{10, 12, 9, 14, 11};
  const Reals after{13, 14, 13, 19, 12};
  const RelativeChange change = relative_change(before, after, kPaired).value();
  EXPECT_NEAR(change.percent, 100 * 15.0 / 56, 1e-9);
  for (const auto& [end, sign] : {std::pair{change.low, 1}, {change.high, -1}}) {
    Reals residuals(before.size());
    for (std::size_t at = 0; at < residuals.size(); ++at)
      residuals[at] = after[at] - (1 + end / 100) * before[at];
    // Student's t at 97.5%, with 4 degrees of freedom.
    EXPECT_NEAR(plain_mean(residuals) / std::sqrt(squared_error(residuals)), sign * 2.776445, 1e-6);
  }
}

TEST(Statistics, AnIndependentIntervalEndsWhereWelchsTestTurns) {
  // Twice the values before, so each side has half of the variance, and Welch's 8 is exact.
  const Reals before{10, 12, 9, 14, 11};
  const Reals after{28, 18, 20, 22, 24};
  const RelativeChange change = relative_change(before, after, kIndependent).value();
  for (const auto& [end, sign] : {std::pair{change.low, 1}, {change.high, -1}}) {
    const double ratio = 1 + end / 100;
    EXPECT_NEAR((plain_mean(after) - ratio * plain_mean(before)) /
                    std::sqrt(squared_error(after) + ratio * ratio * squared_error(before)),
                sign * 2.306004, 1e-6);
  }
}

TEST(Statistics, ACommandDiffersFromItselfInOneTrialOfTwenty) {
  for (const Pairing pairing : {kPaired, kIndependent}) {
    SCOPED_TRACE(pairing == kPaired ? "paired" : "independent");
    EXPECT_NEAR(miss_rate(both_from(std::normal_distribution(1e6, 5e4)), 10, pairing), 0.05,
                kRateMargin);
    EXPECT_NEAR(miss_rate(both_from(std::lognormal_distribution(10.0, 0.2)), 30, pairing), 0.05,
                kRateMargin);
    // A count that wavers by a few.
    EXPECT_NEAR(miss_rate(both_from(std::binomial_distribution(1000, 0.998)), 10, pairing), 0.05,
                kRateMargin);
  }
  EXPECT_NEAR(miss_rate(both_from(std::normal_distribution(1e6, 5e4)), 3, kPaired), 0.05,
              kRateMargin);
}

TEST(Statistics, PairingCancelsALoadThatComesAndGoes) {
  const auto with_load = [](double ratio) -> Draw {
    return [ratio](std::mt19937_64& random) {
      const double load = std::uniform_real_distribution(1.0, 1.5)(random);
      std::normal_distribution noise(100.0, 1.0);
      return std::pair{load * noise(random), ratio * load * noise(random)};
    };
  };
  EXPECT_NEAR(miss_rate(with_load(1), 10, kPaired), 0.05, kRateMargin);
  // How often a change of 2% is found.
  EXPECT_GT(miss_rate(with_load(1.02), 10, kPaired), 0.9);
  EXPECT_LT(miss_rate(with_load(1.02), 10, kIndependent), 0.1);
}

TEST(Statistics, TheIntervalHoldsALargeRatioWhoseReferenceIsTheNoisySide) {
  const Draw draw = [](std::mt19937_64& random) {
    return std::pair{std::normal_distribution(100.0, 15.0)(random),
                     std::normal_distribution(300.0, 5.0)(random)};
  };
  for (const Pairing pairing : {kPaired, kIndependent})
    EXPECT_NEAR(miss_rate(draw, 10, pairing, 200), 0.05, kRateMargin);
}

TEST(Statistics, CountsThatNeverVaryGiveAPoint) {
  for (const Pairing pairing : {kPaired, kIndependent}) {
    for (const auto& [before, after, percent] :
         {std::tuple{1000.0, 1020.0, 2.0}, {0.1, 0.1, 0}, {0, 0, 0}, {7, 0, -100}}) {
      const RelativeChange change =
          relative_change(Reals(7, before), Reals(7, after), pairing).value();
      EXPECT_EQ((Reals{change.low, change.percent, change.high}), Reals(3, percent));
      EXPECT_EQ(change.is_noise(), percent == 0);
    }
  }
}

TEST(Statistics, AReferenceThatMayBeZeroLeavesTheIntervalOpenAbove) {
  for (const Pairing pairing : {kPaired, kIndependent}) {
    const Reals rare{0, 0, 1, 0, 0};
    const Reals many{900, 901, 899, 900, 900};
    EXPECT_TRUE(std::isinf(relative_change(Reals(5, 0), many, pairing)->low));
    EXPECT_TRUE(relative_change(Reals(5, 0), rare, pairing)->is_noise());
    EXPECT_TRUE(relative_change(rare, Reals(5, 0), pairing)->is_noise());

    // The reference's mean is at most 0.2 + 2.776 * 0.2.
    const RelativeChange change = relative_change(rare, many, pairing).value();
    EXPECT_NEAR(1 + change.low / 100, 900 / 0.7553, 2);
    EXPECT_TRUE(std::isinf(change.high));
  }
}

TEST(Statistics, OneRunGivesNoInterval) {
  EXPECT_FALSE(relative_change(Reals{1}, Reals{2, 3}, kIndependent));
  EXPECT_FALSE(relative_change(Reals{1, 2}, Reals{}, kIndependent));
}

TEST(Statistics, AnyCountsGiveAnOrderedIntervalAndTheSameVerdictBothWays) {
  expect_property([] {
    const auto runs = *rc::gen::inRange<std::size_t>(2, 9);
    const auto draw = [&] {
      const double offset = *rc::gen::element(0.0, 0.0, 3.0, 1e12);
      const int most = *rc::gen::element(1, 2, 5, 100'000);
      Reals values(runs);
      for (double& value : values)
        value = offset + *rc::gen::resize(100, rc::gen::inRange(0, most));
      return values;
    };
    const Reals one = draw();
    const Reals other = draw();
    for (const Pairing pairing : {kPaired, kIndependent}) {
      const RelativeChange change = relative_change(one, other, pairing).value();
      RC_ASSERT(-100 <= change.low);
      RC_ASSERT(change.low <= change.percent);
      RC_ASSERT(change.percent <= change.high);
      RC_ASSERT(change.is_noise() == relative_change(other, one, pairing)->is_noise());
    }
  });
}

}  // namespace
}  // namespace perftally::test
