#include "commands/stat/perf_stat.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "commands/stat/perf_lines.h"
#include "formats/key_fields.h"

namespace perftally {
namespace {

std::size_t widest_unit(const Report& report) {
  std::size_t width = 4;
  for (const EventResult& event : report.events)
    if (event.info.column) width = std::max(width, printed_unit(event.info).size());
  return width;
}

bool is_duration(const EventResult& event) {
  return event.info.traits.kind == "duration_time";
}

PerfMetric per_second(double count, double clock_ms) {
  constexpr std::array<std::string_view, 4> kLabels{"/sec", "K/sec", "M/sec", "G/sec"};
  double rate = 1000 * count / clock_ms;
  std::size_t step = 0;
  for (; rate > 1000 && step + 1 < kLabels.size(); ++step) rate /= 1000;
  return {std::string(kLabels[step]), rate, 3};
}

// Decides which lines there are, and in which order.
class PerfSheetWriter {
 public:
  PerfSheetWriter(Sheet sheet, const Metrics& metrics, const PerfSubject& subject,
                  const PerfLayout& layout)
      : sheet_(std::move(sheet)),
        report_(sheet_.report),
        metrics_(metrics),
        subject_(subject),
        layout_(layout),
        lines_(layout, widest_unit(report_)) {
    add_rows();
    for (std::size_t event = 0; event < report_.events.size(); ++event) study(event);
    choose_columns();
  }

  void write(std::size_t turn, const Sink& sink) const {
    constexpr std::size_t kIntervalsPerHeader = 26;
    const bool is_interval = report_.interval_end_ns.has_value();
    if (layout_.clears_screen) sink("\033[H\033[2J");
    if (layout_.clears_screen || (is_interval ? turn % kIntervalsPerHeader : turn) == 0)
      sink(lines_.header(lead_of({}, 0), columns_of(std::vector<Figure>(metrics_.all().size())),
                         subject_.title, sheet_.spread ? sheet_.spread->durations_ns.size() : 1));

    std::vector<std::vector<Figure>> values;
    values.reserve(order_.size());
    for (const RowOrTotal row : order_) values.push_back(metrics_.values(sheet_, row));
    if (layout_.metrics_only)
      write_metrics(values, sink);
    else
      write_counts(values, sink);
    if (!is_interval) sink(lines_.footer(sheet_));
  }

 private:
  struct Column {
    std::map<Place, std::size_t> cpus;
    // The indexes of the metrics that are printed on this event's lines.
    std::vector<std::size_t> metrics;
    // The clock event to divide by, if this event is shown with a rate per second.
    const EventResult* clock = nullptr;
    // Set if the event belongs to no row. It is then printed only with `first_rows_`.
    bool stands_once = false;
  };

  void add_rows() {
    if (!report_.keys.any()) {
      order_ = {std::nullopt};
      leads_ = {std::nullopt};
      return;
    }
    Rows& rows = report_.rows;
    std::set<std::tuple<Tid, Place, CgroupPath>> present;
    for (std::size_t row = 0; row < rows.size(); ++row)
      present.emplace(rows.label(row).tid, rows.label(row).place, rows.label(row).cgroup);
    for (const RowLabel& label : subject_.rows)
      if (!present.contains({label.tid, label.place, label.cgroup})) rows.append(label);
    report_.in_machine_order = true;
    for (const std::uint32_t row : report_.ranking()) order_.emplace_back(row);
    if (report_.keys.cgroup) order_by_cgroup();

    rest_ = rows.append({.comm = Comm("[unattributed]")});
    for (const EventResult& event : report_.events) {
      if (event.unattributed == 0 || is_duration(event)) continue;
      Tally& cell = rows.cells(*rest_)[*event.info.column];
      cell = event.unattributed == event.total.count ? event.total : Tally{event.unattributed};
    }
    if (!all_empty(rows.cells(*rest_))) order_.push_back(rest_);

    std::set<CgroupPath> seen;
    for (const RowOrTotal row : order_)
      if ((row != rest_ || seen.empty()) && seen.insert(cgroup_of(row)).second) leads_.insert(row);
  }

  bool is_row_by_row() const { return report_.keys.show_socket() || report_.keys.node; }
  const CgroupPath& cgroup_of(RowOrTotal row) const { return report_.rows.label(*row).cgroup; }

  // A cgroup that the user did not name sorts after all that were named.
  std::size_t turn_of(const CgroupPath& cgroup) const {
    const auto found = turns_.find(cgroup);
    return found == turns_.end() ? subject_.cgroups.paths.size() : found->second;
  }

  void order_by_cgroup() {
    for (std::size_t turn = 0; turn < subject_.cgroups.paths.size(); ++turn)
      turns_.emplace(subject_.cgroups.paths[turn], turn);
    const auto rank = [&](RowOrTotal row) {
      return std::tuple(is_row_by_row() ? report_.rows.label(*row).place : Place(),
                        turn_of(cgroup_of(row)), cgroup_of(row).view());
    };
    std::stable_sort(order_.begin(), order_.end(),
                     [&](RowOrTotal a, RowOrTotal b) { return rank(a) < rank(b); });
  }

  bool has_pairs() const {
    return layout_.pairs_cgroups && subject_.cgroups.paths.size() == report_.events.size();
  }

  // Returns the cgroup as the user typed it, or else its path without the leading slash.
  std::string cgroup_name(RowOrTotal row) const {
    if (row == rest_) return std::string(report_.rows.label(*row).comm.view());
    const std::string_view path = cgroup_of(row).view();
    const std::size_t turn = turn_of(cgroup_of(row));
    if (turn < subject_.cgroups.paths.size()) return subject_.cgroups.spellings[turn];
    return std::string(path.substr(path.size() > 1 ? 1 : 0));
  }

  void study(std::size_t index) {
    const EventResult& event = report_.events[index];
    Column& column = columns_.emplace_back();
    for (const Cpu cpu : event.info.column ? event.info.traits.cpus : CpuList())
      ++column.cpus[subject_.topology.place_of(cpu).under(report_.keys)];
    column.stands_once = !event.info.column && subject_.skips_zeros;
    if (is_duration(event) && rest_)
      column.stands_once = std::all_of(order_.begin(), order_.end(), [&](RowOrTotal row) {
        return sheet_.tally(event, row).empty();
      });

    for (const bool unasked : {true, false})
      for (std::size_t at = 0; at < metrics_.all().size(); ++at)
        if (const Metrics::Metric& metric = metrics_.all()[at];
            metric.is_shown && metric.is_unasked == unasked && metric.event.value_or(0) == index)
          column.metrics.push_back(at);

    const auto& builtin = builtin_metrics();
    if (std::any_of(builtin.begin(), builtin.end(),
                    [&](const auto& metric) { return metric.beside == event.info.traits.kind; }))
      return;
    const auto clock =
        std::find_if(report_.events.begin(), report_.events.end(), [&](const EventResult& other) {
          return other.info.traits.is_clock && goes_with(event.info, other.info);
        });
    if (clock != report_.events.end()) column.clock = &*clock;
  }

  // With --metric-only, perf omits "CPUs utilized". We show it if there is no other metric.
  void choose_columns() {
    for (const bool with_clocks : {false, true}) {
      if (!layout_.metrics_only || !only_metrics_.empty()) return;
      for (std::size_t event = 0; event < columns_.size(); ++event)
        for (const std::size_t at : columns_[event].metrics)
          if (with_clocks || !metrics_.all()[at].is_unasked ||
              !report_.events[event].info.traits.is_clock)
            only_metrics_.push_back(at);
    }
  }

  PerfMetric metric_of(std::size_t index, Figure value) const {
    const Metrics::Metric& metric = metrics_.all()[index];
    const MetricDefinition& definition = metric.definition;
    if (!metric.is_unasked)
      return {(definition.unit.empty() ? "" : definition.unit + "  ") + definition.name, value};
    const bool names_event = layout_.metrics_only && definition.label.starts_with("of all");
    return {(names_event ? subject_.names[*metric.event] + " " : "") + definition.label, value,
            definition.decimals, definition.unit == "%"};
  }

  std::vector<PerfMetric> columns_of(const std::vector<Figure>& values) const {
    std::vector<PerfMetric> columns;
    columns.reserve(only_metrics_.size());
    for (const std::size_t at : only_metrics_) columns.push_back(metric_of(at, values[at]));
    return columns;
  }

  PerfLead lead_of(RowOrTotal row, std::size_t cpus) const {
    using Kind = PerfKey::Kind;
    const Keys& keys = report_.keys;
    const RowLabel label = row ? report_.rows.label(*row) : RowLabel();
    PerfLead lead{report_.interval_end_ns, sheet_.is_summary, {}, cpus};
    if (keys.cgroup) lead.cgroup = row ? cgroup_name(row) : "";
    if (keys.show_comm())
      lead.keys.push_back(
          {keys.thread ? Kind::kThread : (keys.process ? Kind::kProcess : Kind::kComm),
           std::string(label.comm.view()), keys.thread ? raw(label.tid) : raw(label.pid)});
    if (keys.node) lead.keys.push_back({Kind::kNode, fmt::format("N{}", raw(label.place.node))});
    if (keys.show_socket()) {
      Place place = label.place;
      if (const auto die = subject_.dies.find(place.under({.die = true}));
          die != subject_.dies.end())
        place.die = die->second;
      lead.keys.push_back(
          {keys.core ? Kind::kCore : (keys.die ? Kind::kDie : Kind::kSocket), place_name(place)});
    }
    if (keys.cpu) lead.keys.push_back({Kind::kCpu, "", raw(label.place.cpu)});
    if (row && row == rest_)
      for (PerfKey& key : lead.keys) key.name = label.comm.view();
    return lead;
  }

  std::size_t cpus_in(std::size_t event, RowOrTotal row) const {
    if (!row) return 0;
    const Column& column = columns_[event];
    const auto found = column.cpus.find(report_.rows.label(*row).place);
    return column.stands_once ? 1 : (found == column.cpus.end() ? 0 : found->second);
  }

  bool has_line(std::size_t index, RowOrTotal row) const {
    const EventResult& event = report_.events[index];
    if (has_pairs() && row != rest_ && cgroup_of(row) != subject_.cgroups.paths[index])
      return false;
    if (columns_[index].stands_once) return leads_.contains(row);
    if (!row) return true;
    if (!event.info.column) return row != rest_;
    const Tally& cell = sheet_.tally(event, row);
    if (row == rest_ || subject_.skips_zeros) return cell.count > 0;
    return event.reaches(cell) || (!report_.keys.need_task() && cpus_in(index, row) > 0);
  }

  PerfCount count_of_cell(std::size_t index, RowOrTotal row,
                          const std::vector<Figure>& values) const {
    const EventResult& event = report_.events[index];
    const Column& column = columns_[index];
    const RowOrTotal source = column.stands_once ? std::nullopt : row;
    const std::string unit = printed_unit(event.info);
    const Tally tally = event.info.column ? sheet_.tally(event, source) : Tally();
    PerfCount count{
        .name = subject_.names[index],
        .unit = unit,
        .value = sheet_.figure(event, source),
        .is_supported = event.status != Status::kNotSupported,
        .is_whole = unit == event.info.unit && std::floor(event.info.scale) == event.info.scale,
        .noise = sheet_.noise(event, source),
        .enabled_ns = tally.enabled_ns,
        .running_ns = tally.running_ns};
    count.is_incomplete = count.value && event.incomplete;
    if (!count.value || count.is_incomplete || (row && row == rest_)) return count;
    if (const Figure ms = column.clock != nullptr ? sheet_.input(*column.clock, row) : Figure();
        ms > 0 && sheet_.input(event, source))
      count.metrics.push_back(per_second(*count.value, *ms));
    for (const std::size_t at : column.metrics)
      if (values[at]) count.metrics.push_back(metric_of(at, values[at]));
    return count;
  }

  // Within a block, the lines are ordered by event first, and then by row.
  bool share_block(RowOrTotal a, RowOrTotal b) const {
    if (!is_row_by_row()) return has_pairs() || cgroup_of(a) == cgroup_of(b);
    return has_pairs() && report_.rows.label(*a).place == report_.rows.label(*b).place;
  }

  void write_counts(const std::vector<std::vector<Figure>>& values, const Sink& sink) const {
    for (std::size_t first = 0, end = 1; first < order_.size(); first = end++) {
      while (end < order_.size() && share_block(order_[first], order_[end])) ++end;
      for (std::size_t event = 0; event < report_.events.size(); ++event)
        for (std::size_t at = first; at < end; ++at)
          if (has_line(event, order_[at]))
            sink(lines_.count_lines(lead_of(order_[at], cpus_in(event, order_[at])),
                                    count_of_cell(event, order_[at], values[at])));
    }
  }

  void write_metrics(const std::vector<std::vector<Figure>>& values, const Sink& sink) const {
    for (std::size_t at = 0; at < order_.size(); ++at)
      if (const RowOrTotal row = order_[at]; !row || row != rest_)
        sink(lines_.metrics_line(lead_of(row, columns_.empty() ? 0 : cpus_in(0, row)),
                                 columns_of(values[at])));
  }

  Sheet sheet_;
  Report& report_;
  const Metrics& metrics_;
  const PerfSubject& subject_;
  const PerfLayout& layout_;
  PerfLines lines_;
  std::vector<RowOrTotal> order_;
  // The first row of `order_`, or the first row of each cgroup.
  std::set<RowOrTotal> leads_;
  std::map<CgroupPath, std::size_t> turns_;
  // Set if the report has keys.
  std::optional<std::size_t> rest_;
  std::vector<Column> columns_;
  std::vector<std::size_t> only_metrics_;
};

}  // namespace

void write_perf_stat(Sheet sheet, const Metrics& metrics, const PerfSubject& subject,
                     const PerfLayout& layout, std::size_t turn, const Sink& sink) {
  PerfSheetWriter(std::move(sheet), metrics, subject, layout).write(turn, sink);
}

}  // namespace perftally
