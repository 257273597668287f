// The definitions of metrics: the built-in ones, and those that -M and --assert name or define. The
// list also says which events a run must count for them.
#pragma once

#include <functional>

#include "metrics/formula.h"

namespace perftally {

inline constexpr std::string_view kSecondsInput = "seconds";
inline constexpr std::size_t kMaxMetrics = 1024;

struct MetricDefinition {
  std::string name;
  std::string unit;
  // The number of decimal places to print. Empty for a user's metric, whose magnitude is not known.
  std::optional<int> decimals;
  // These two are set if the metric is shown automatically. perf stat prints such a metric on the
  // line of an event: `beside_event` is that event's EventTraits::kind, and `label` is the text
  // that follows the metric's value. They come from the columns `beside` and `label` of
  // data/metrics.csv.
  std::string beside_event;
  std::string label;
  Formula formula;
  std::string text;
  std::string description;
};

// Read from data/metrics.csv. If a name has several definitions, the first whose events exist is
// used. Only the first definition has a description.
const std::vector<MetricDefinition>& builtin_metrics();

struct Assertion {
  std::string text;
  // The two sides, as indexes into MetricList::entries().
  std::size_t left = 0;
  std::size_t right = 0;
  // Compares the values of the two sides.
  std::function<bool(double, double)> holds;
};

class MetricList {
 public:
  struct Entry {
    MetricDefinition definition;
    // For each input of the formula that is a metric, that metric's index in entries(), which is
    // lower than this entry's.
    std::vector<std::optional<std::size_t>> metric_inputs;
    // False if it is only an input of another metric or of an assertion.
    bool is_shown = false;
  };
  // Throws unless the run has, or could have, an event of that name.
  using CheckEvent = std::function<void(const std::string&)>;

  // Parses the value of -M: built-in names and NAME=FORMULA, separated by commas or line ends.
  void add_metrics(std::string_view text, const CheckEvent& check);
  void add_assertion(std::string_view text, const CheckEvent& check);

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Assertion>& assertions() const { return assertions_; }
  bool shows_any() const;
  // The distinct events that the formulas refer to.
  const std::vector<std::string>& events() const { return events_; }

 private:
  std::optional<std::size_t> find_or_add(const std::string& name, const CheckEvent& check);
  std::size_t add(MetricDefinition definition, const CheckEvent& check);

  std::vector<Entry> entries_;
  std::vector<Assertion> assertions_;
  std::vector<std::string> events_;
};

}  // namespace perftally
