#include "metrics/metric_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/csv_reader.h"
#include "base/strings.h"

namespace perftally {
namespace {

constexpr std::string_view kBuiltinMetrics =
#include <metrics.csv.inc>
    ;

std::vector<MetricDefinition> read_builtin_metrics() {
  std::vector<MetricDefinition> metrics;
  for (const CsvRow& row : read_csv_table(kBuiltinMetrics))
    metrics.push_back({.name = row.at(0),
                       .unit = row.at(1),
                       .decimals = std::stoi(row.at(2)),
                       .beside_event = lower(row.at(3)),
                       .label = row.at(4),
                       .formula = FormulaReader(row.at(5)).take_formula(),
                       .text = row.at(5),
                       .description = row.at(6)});
  return metrics;
}

Error unknown_metric(const std::string& name) {
  std::vector<std::string> names;
  for (const MetricDefinition& metric : builtin_metrics())
    if (!metric.description.empty()) names.push_back(metric.name);
  const std::string hint = suggest(name, names);
  return Error(
      fmt::format("unknown metric '{}'", name),
      hint.empty() ? "define it as NAME=FORMULA; `perftally list metric` shows the others" : hint);
}

void check_event_input(const std::string& name, const MetricDefinition& metric,
                       const MetricList::CheckEvent& check) {
  try {
    check(name);
  } catch (const Error& error) {
    const bool may_subtract = !metric.decimals && name.find('-') != std::string::npos;
    throw Error(fmt::format("{} needs {}: {}", metric.name.empty() ? "--assert" : metric.name, name,
                            error.what()),
                error.hint() + (may_subtract ? " (a minus sign needs spaces around it)" : ""));
  }
}

}  // namespace

const std::vector<MetricDefinition>& builtin_metrics() {
  static const std::vector<MetricDefinition> metrics = read_builtin_metrics();
  return metrics;
}

bool MetricList::shows_any() const {
  return std::ranges::any_of(entries_, &Entry::is_shown);
}

std::optional<std::size_t> MetricList::find_or_add(const std::string& name,
                                                   const CheckEvent& check) {
  for (std::size_t index = entries_.size(); index-- > 0;)
    if (!name.empty() && equals_ignore_case(entries_[index].definition.name, name)) return index;

  std::optional<Error> first_error;
  for (const MetricDefinition& metric : builtin_metrics()) {
    if (!equals_ignore_case(metric.name, name)) continue;
    try {
      MetricList attempt = *this;
      const std::size_t index = attempt.add(metric, check);
      *this = std::move(attempt);
      return index;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);
  return std::nullopt;
}

std::size_t MetricList::add(MetricDefinition definition, const CheckEvent& check) {
  Entry entry;
  for (const auto& [name, in_bytes] : definition.formula.inputs) {
    const auto metric = entry.metric_inputs.emplace_back(find_or_add(name, check));
    const bool is_event = !metric && !equals_ignore_case(name, kSecondsInput);
    if (in_bytes && !is_event) throw Error(fmt::format("bytes() takes an event, and not {}", name));
    if (!is_event || std::ranges::find(events_, name) != events_.end()) continue;
    check_event_input(name, definition, check);
    events_.push_back(name);
  }
  if (entries_.size() == kMaxMetrics)
    throw Error(fmt::format("a run takes at most {} formulas", kMaxMetrics));
  entry.definition = std::move(definition);
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

void MetricList::add_metrics(std::string_view text, const CheckEvent& check) {
  constexpr const char* kHint = "-M takes names such as ipc, and 'faults_per_ms=faults/task-clock'";
  FormulaReader reader(text);
  reader.take_separator();
  do {
    const std::string name = reader.take_metric_name();
    if (name.empty()) throw reader.expected("the name of a metric", kHint);
    std::optional<std::size_t> index;
    if (reader.take("=")) {
      for (const Entry& entry : entries_)
        if (equals_ignore_case(entry.definition.name, name))
          throw Error(fmt::format("there are two metrics named {}", name), "rename one");
      index = add({.name = name, .formula = reader.take_formula()}, check);
      if (!reader.take_separator() && !reader.at_end())
        throw reader.expected("an operator or a comma");
    } else if (!reader.take_separator() && !reader.at_end()) {
      throw reader.expected("a '='", kHint);
    } else if (index = find_or_add(name, check); !index) {
      throw unknown_metric(name);
    }
    entries_[*index].is_shown = true;
  } while (!reader.at_end());
}

void MetricList::add_assertion(std::string_view text, const CheckEvent& check) {
  // "<=" must be tried before "<".
  const std::array<std::pair<std::string_view, decltype(Assertion::holds)>, 6> operators{
      {{"<=", std::less_equal()},
       {">=", std::greater_equal()},
       {"==", std::equal_to()},
       {"!=", std::not_equal_to()},
       {"<", std::less()},
       {">", std::greater()}}};
  constexpr const char* kHint =
      "an assertion is one comparison, such as 'page-faults < 5000'; repeat --assert for more";
  FormulaReader reader(text);
  Formula left = reader.take_formula();
  const auto* token =
      std::ranges::find_if(operators, [&](const auto& one) { return reader.take(one.first); });
  if (token == operators.end()) throw reader.expected("one of < <= > >= == !=", kHint);
  Formula right = reader.take_formula();
  if (!reader.at_end()) throw reader.expected("the end", kHint);
  if (left.inputs.empty() && right.inputs.empty())
    throw Error(fmt::format("'{}' names no event or metric", trim(text)), kHint);

  const std::size_t left_index = add({.formula = std::move(left)}, check);
  assertions_.push_back({std::string(trim(text)), left_index,
                         add({.formula = std::move(right)}, check), token->second});
}

}  // namespace perftally
