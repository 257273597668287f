#include "commands/serve/prometheus/exposition.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "formats/escape.h"

namespace perftally {
namespace {

using MetricKind = Exposition::Kind;

std::string sample_value(Wide count, double factor) {
  if (factor == 1) return fmt::format("{}", count);
  if (factor == 1e-9) return fmt::format("{}.{:09}", count / kNsPerSecond, count % kNsPerSecond);
  return fmt::format("{}", static_cast<double>(count) * factor);
}

class EventMetrics {
 public:
  EventMetrics(const SeriesTable& table, std::size_t event, const Keys& keys,
               const MetricName& name, Exposition& out)
      : table_(table),
        event_(event),
        sums_(table.events()[event]),
        name_(name),
        out_(out),
        other_labels_(other_labels(keys)),
        // rate() needs a sample from before the first increase, so `other` is shown from the start.
        // Rows by CPU or die are the exception, since they seldom overflow.
        shows_other_(keys.need_task() || sums_.other.is_known) {}

  void write_counts() const {
    const std::string& event = sums_.info.name;
    const MetricKind kind = sums_.info.is_gauge ? MetricKind::kGauge : MetricKind::kCounter;
    const char* caveat = sums_.info.is_estimate ? " It is an estimate from samples." : "";
    out_.begin(name_.counter_name(), kind, fmt::format("The perf event {}.{}", event, caveat));
    for_each_series([&](std::string_view labels, const SeriesCell& cell) {
      out_.sample(labels, cell.count, name_.factor);
    });
    out_.single(name_.counter_name(kOverallPart), kind,
                fmt::format("All of {} on the covered CPUs, counted apart from the series.{}",
                            event, caveat),
                sums_.overall.count, name_.factor);
    out_.single(name_.counter_name(kUnattributedPart), kind,
                fmt::format("The part of {} that is in no series.", event),
                sums_.unattributed.count, name_.factor);
    if (sums_.info.is_gauge) return;
    out_.single(
        name_.counter_name(kRetiredPart), kind,
        fmt::format("The part of {} that moved from retired series to the series other.", event),
        sums_.retired.count, name_.factor);
  }

  void write_weights(std::size_t field) const {
    const auto of = [&](const SeriesCell& cell) {
      return cell.weights.empty() ? FixedHistogram() : cell.weights[field];
    };
    if (of(sums_.overall).sum == 0) return;
    const auto begin = [&](std::string_view part, std::string_view which) {
      out_.begin(
          name_.histogram_name(kWeightFields[field], part), MetricKind::kHistogram,
          fmt::format("The field {} in {} of {}.", kWeightFields[field], which, sums_.info.name));
    };
    begin({}, "the samples");
    for_each_series([&](std::string_view labels, const SeriesCell& cell) {
      if (!cell.weights.empty() || &cell == &sums_.other) out_.sample(labels, of(cell));
    });
    begin(kOverallPart, "all samples");
    out_.sample({}, of(sums_.overall));
    begin(kRetiredPart, "retired series' samples");
    out_.sample({}, of(sums_.retired));
  }

 private:
  void for_each_series(
      const std::function<void(std::string_view, const SeriesCell&)>& visit) const {
    for (const auto& [labels, series] : table_.series())
      if (series.cells[event_].is_known) visit(labels, series.cells[event_]);
    if (shows_other_) visit(other_labels_, sums_.other);
  }

  const SeriesTable& table_;
  std::size_t event_;
  const SeriesTable::EventSums& sums_;
  const MetricName& name_;
  Exposition& out_;
  std::string other_labels_;
  bool shows_other_;
};

void write_event_states(const SeriesTable& table, const std::vector<MetricName>& names,
                        Exposition& out) {
  const auto for_each_event = [&](const auto& visit) {
    for (std::size_t index = 0; index < names.size(); ++index)
      visit(table.events()[index], prometheus_label("event", table.events()[index].info.name) +
                                       "," +
                                       prometheus_label("metric", names[index].counter_name()));
  };
  using Sums = SeriesTable::EventSums;
  out.begin("perftally_event_info", MetricKind::kGauge,
            "The events, their metrics, and whether each is counted.");
  for_each_event([&](const Sums& sums, const std::string& labels) {
    out.sample(labels + "," + prometheus_label("status", status_name(sums.status)), 1);
  });
  out.begin("perftally_event_enabled_seconds_total", MetricKind::kCounter,
            "How long an event's counters were enabled, summed over them.");
  for_each_event([&](const Sums& sums, const std::string& labels) {
    if (sums.info.column) out.sample(labels, sums.enabled_ns, 1e-9);
  });
  out.begin("perftally_event_running_seconds_total", MetricKind::kCounter,
            "How long an event's counters ran. Counts are scaled up if they were enabled longer.");
  for_each_event([&](const Sums& sums, const std::string& labels) {
    if (sums.info.column) out.sample(labels, sums.running_ns, 1e-9);
  });
  out.begin("perftally_event_estimated", MetricKind::kGauge,
            "1 if the event's PMU only samples, so that its counts are estimates.");
  for_each_event([&](const Sums& sums, const std::string& labels) {
    if (sums.info.column) out.sample(labels, sums.info.is_estimate ? 1 : 0);
  });
  out.begin("perftally_event_incomplete_readings_total", MetricKind::kCounter,
            "Readings in which an event lacked some counts, by cause.");
  for_each_event([&](const Sums& sums, const std::string& labels) {
    if (!sums.info.column) return;
    // increase() needs an earlier sample, so the causes that can occur in `serve` start at 0.
    std::map<IncompleteCause, std::uint64_t> readings = sums.incomplete;
    for (const IncompleteCause cause : {IncompleteCause::kThrottled, IncompleteCause::kFailedRead,
                                        IncompleteCause::kUncountedCpu})
      readings.try_emplace(cause);
    for (const auto& [cause, count] : readings)
      out.sample(labels + "," + prometheus_label("cause", cause_name(cause)), count);
  });
}

void write_table_state(const SeriesTable& table, Exposition& out) {
  const Losses& losses = table.losses();
  out.begin("perftally_losses_total", MetricKind::kCounter, "What counting has lost, by kind.");
  for (const auto& [kind, count] : {std::pair{"threads", losses.threads},
                                    {"records", losses.records},
                                    {"reads", losses.reads},
                                    {"throttles", losses.throttles},
                                    {"weights", losses.weights},
                                    {"gaps", losses.gaps}})
    out.sample(prometheus_label("kind", kind), count);
  out.single("perftally_series", MetricKind::kGauge,
             "The series of each event's metric, with the series other.",
             table.series().size() + 1);
  out.single("perftally_series_limit", MetricKind::kGauge, "The value of --max-series.",
             table.limits().max_series);
  out.single("perftally_series_retired_total", MetricKind::kCounter,
             "Idle series that were replaced by new ones.", table.retirements());
  out.single("perftally_series_overflows_total", MetricKind::kCounter,
             "Times that a row went to the series other because of --max-series.",
             table.overflows());
}

}  // namespace

void Exposition::begin(std::string name, Kind kind, std::string_view help) {
  constexpr std::array kKindNames{"counter", "gauge", "histogram"};
  name_ = std::move(name);
  text_ += fmt::format("# HELP {} ", name_);
  for (const char letter : printable(help)) text_.append(letter == '\\' ? 2 : 1, letter);
  text_ += fmt::format("\n# TYPE {} {}\n", name_, kKindNames.at(static_cast<std::size_t>(kind)));
}

void Exposition::line(std::string_view suffix, std::string_view labels, std::string_view value) {
  text_.append(name_).append(suffix);
  if (!labels.empty()) text_.append("{").append(labels).append("}");
  text_.append(" ").append(value).append("\n");
}

void Exposition::sample(std::string_view labels, Wide count, double factor) {
  line({}, labels, sample_value(count, factor));
}

void Exposition::sample(std::string_view labels, const FixedHistogram& histogram) {
  std::uint64_t below = 0;
  for (std::size_t index = 0; index < histogram.counts.size(); ++index) {
    below += histogram.counts[index];
    const std::string bound =
        index < FixedHistogram::kBounds ? std::to_string(FixedHistogram::bound(index)) : "+Inf";
    line("_bucket", fmt::format("{}{}le=\"{}\"", labels, labels.empty() ? "" : ",", bound),
         std::to_string(below));
  }
  line("_sum", labels, sample_value(histogram.sum, 1));
  line("_count", labels, std::to_string(below));
}

void Exposition::single(std::string name, Kind kind, std::string_view help, Wide count,
                        double factor) {
  begin(std::move(name), kind, help);
  sample({}, count, factor);
}

void write_series(const SeriesTable& table, const Keys& keys, const std::vector<MetricName>& names,
                  Exposition& out) {
  for (std::size_t event = 0; event < names.size(); ++event) {
    if (table.events()[event].status != Status::kCounted) continue;
    const EventMetrics metrics(table, event, keys, names[event], out);
    metrics.write_counts();
    for (std::size_t field = 0; field < kWeightFields.size(); ++field) metrics.write_weights(field);
  }
  write_event_states(table, names, out);
  write_table_state(table, out);
}

}  // namespace perftally
