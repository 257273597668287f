// The metrics that are built in, and those that a run's options name or define.
#pragma once

#include <functional>

#include "metrics/formula.h"

namespace perftally {

inline constexpr std::string_view kSecondsInput = "seconds";
inline constexpr std::size_t kMostMetrics = 1024;

struct MetricDefinition {
  std::string name;
  std::string unit;
  // Empty for a user's, whose size is not known.
  std::optional<int> decimals;
  // Set if it is shown unasked: the kind of event on whose line perf has it, and its words there.
  std::string beside;
  std::string label;
  Formula formula;
  std::string text;
  std::string description;
};

// From data/metrics.csv. Where a name stands more than once, the first that can be had is used, and
// only the very first has a description.
const std::vector<MetricDefinition>& builtin_metrics();

struct Assertion {
  enum class Relation { kAtMost, kAtLeast, kEqual, kUnequal, kBelow, kAbove };

  std::string text;
  // The two sides, as places in the list of metrics.
  std::size_t left = 0;
  std::size_t right = 0;
  Relation relation = Relation::kEqual;

  bool holds(double a, double b) const;
};

class MetricList {
 public:
  struct Entry {
    MetricDefinition definition;
    // For each input of the formula that is a metric, its place in the list, which is an earlier
    // one.
    std::vector<std::optional<std::size_t>> metric_inputs;
    // Otherwise it is only a part of another, or of an assertion.
    bool is_shown = false;
  };
  // Throws unless the run has, or could have, an event of that name.
  using CheckEvent = std::function<void(const std::string&)>;

  // The text is that of -M: built-in names and NAME=FORMULA, with commas or line ends between.
  void add_metrics(std::string_view text, const CheckEvent& check);
  void add_assertion(std::string_view text, const CheckEvent& check);

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Assertion>& assertions() const { return assertions_; }
  bool shows_any() const;
  // Each once.
  const std::vector<std::string>& events() const { return events_; }

 private:
  std::optional<std::size_t> find_or_add(const std::string& name, const CheckEvent& check);
  std::size_t add(MetricDefinition definition, const CheckEvent& check);

  std::vector<Entry> entries_;
  std::vector<Assertion> assertions_;
  std::vector<std::string> events_;
};

}  // namespace perftally
