// Writes the HTML flame graph: the sources in page/, with a report's data embedded as JSON.
// page/data.js describes that data.
#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/strings.h"
#include "formats/key_fields.h"
#include "formats/losses.h"
#include "formats/writer.h"
#include "model/profile/stack_lines.h"

namespace perftally {
namespace {

constexpr std::string_view kPage =
#include <page.html.inc>
    ;
constexpr std::string_view kDataMark = "@DATA@";

// Converts a profile's locations and stacks to the page's tables. Entries that would look the same
// there are merged.
class PageStacks {
 public:
  explicit PageStacks(const Profile& profile)
      : profile_(profile),
        node_of_(profile.stacks.size()),
        frames_of_(profile.code.locations().size()) {}

  // Adds the stack to the tables, and returns the index of its innermost node.
  std::uint32_t node_of(StackId stack) {
    std::vector<StackId> unseen;
    for (; stack != kEmptyStack && node_of_[raw(stack)] == kEmptyStack;
         stack = profile_.stacks[stack].caller)
      unseen.push_back(stack);

    StackId node = node_of_[raw(stack)];
    for (; !unseen.empty(); unseen.pop_back()) {
      for (const std::uint32_t frame : frames_of(profile_.stacks[unseen.back()].location))
        node = nodes_.add(node, LocationId{frame});
      node_of_[raw(unseen.back())] = node;
    }
    return raw(node);
  }

  // Writes the members `modules`, `functions`, `frames` and `nodes`; see page/data.js.
  void write_members(JsonWriter& json) const {
    constexpr std::array<std::string_view, 4> kKinds{"user", "kernel", "jit", "unnamed"};
    json.key("modules").array([&] {
      json.object(
          [&] { json.member("kind", "unattributed").member("name", "").member("path", ""); });
      for (const Module* module : modules_)
        json.object([&] {
          json.member("kind", kKinds[raw(module->kind)]);
          json.member("name", module->name()).member("path", module->path);
        });
    });
    json.key("functions").array([&] {
      json.array([&] { json.value(kUnattributedFrame).value(0).value(1); });
      for (const auto& entry : functions_)
        json.array([&] {
          json.value(entry.first->name).value(entry.second).value(entry.first->has_symbol ? 1 : 0);
        });
    });
    json.key("frames").array([&] {
      json.value(std::array{0});
      for (const auto* frame : frames_)
        json.array([&] {
          json.value(frame->first);
          if (!frame->second.empty()) json.value(frame->second);
        });
    });
    std::vector<std::uint32_t> up{0};
    std::vector<LocationId> frames{LocationId{0}};
    for (std::uint32_t index = 1; index < nodes_.size(); ++index) {
      up.push_back(index - raw(nodes_[StackId{index}].caller));
      frames.push_back(nodes_[StackId{index}].location);
    }
    json.key("nodes").object([&] { json.member("up", up).member("frame", frames); });
  }

 private:
  std::uint32_t module_of(ModuleId id) {
    const Module& module = profile_.code[id];
    const auto [found, is_new] =
        module_ids_.try_emplace({module.kind, module.path, module.build_id}, modules_.size() + 1);
    if (is_new) modules_.push_back(&module);
    return found->second;
  }

  std::uint32_t function_of(FunctionId id) {
    const Function& function = profile_.code[id];
    const std::uint32_t module = module_of(function.module);
    const auto [found, is_new] =
        function_ids_.try_emplace({module, function.name}, functions_.size() + 1);
    if (is_new) functions_.emplace_back(&function, module);
    return found->second;
  }

  const std::vector<std::uint32_t>& frames_of(LocationId id) {
    std::vector<std::uint32_t>& frames = frames_of_[raw(id)];
    if (!frames.empty()) return frames;
    for (const Frame& frame : profile_.code[id].frames) {
      const std::uint32_t function = function_of(frame.function);
      const std::string label = frame.line == 0 ? "" : profile_.code.label_of(frame);
      const auto [found, is_new] = frame_ids_.try_emplace({function, label}, frames_.size() + 1);
      if (is_new) frames_.push_back(&found->first);
      frames.insert(frames.begin(), found->second);
    }
    return frames;
  }

  const Profile& profile_;
  // Its "locations" are indexes into `frames_`.
  StackTree nodes_;
  // Indexed by the profile's stack and location ids. Empty for those not added yet.
  std::vector<StackId> node_of_;
  std::vector<std::vector<std::uint32_t>> frames_of_;

  std::map<std::tuple<Module::Kind, std::string_view, std::string_view>, std::uint32_t> module_ids_;
  std::map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> function_ids_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> frame_ids_;
  // The page's tables, without their first entries, which stand for what no sample covers.
  std::vector<const Module*> modules_;
  std::vector<std::pair<const Function*, std::uint32_t>> functions_;
  std::vector<const std::pair<std::uint32_t, std::string>*> frames_;
};

// The page does arithmetic on these, so they are numbers even from 2^53 on.
void write_page_histogram(JsonWriter& json, const Histogram& histogram) {
  json.object([&] {
    json.key("count").verbatim(std::to_string(histogram.count()));
    json.key("sum").verbatim(std::to_string(histogram.sum()));
    json.key("min").verbatim(std::to_string(histogram.min()));
    json.key("max").verbatim(std::to_string(histogram.max()));
    json.key("buckets").array([&] {
      for (const Histogram::Bucket& bucket : histogram.buckets())
        json.array([&] { json.value(bucket.index).verbatim(std::to_string(bucket.count)); });
    });
  });
}

std::uint64_t page_total(const Tally& total) {
  const double full = total.full_count();
  if (total.enabled_ns == 0 || full == static_cast<double>(total.count)) return total.count;
  return static_cast<std::uint64_t>(std::min(std::round(full), 0x1p63));
}

// Collects one event's data for the page: its totals, rows, stacks and weights.
class PageEvent {
 public:
  // `index` is an index into the report's events.
  PageEvent(const Report& report, std::size_t index)
      : report_(report),
        event_(report.events[index]),
        index_(index),
        rows_(report.rows.size()),
        uncovered_(report.rows.size()) {}

  // Call this for each of the report's stack lines, in order.
  void add(const StackLine& line) {
    if (event_.status != Status::kCounted) return;
    const std::uint64_t value = line.values[index_];
    (line.row ? rows_[*line.row] : in_no_row_) += value;
    if (line.stack != kEmptyStack)
      add_stack(line);
    else if (line.row)
      uncovered_[*line.row] += value;
  }

  // Writes the members of an EventData; see page/data.js.
  void write_members(JsonWriter& json) const {
    const EventInfo& info = event_.info;
    json.member("name", info.name).member("userOnly", info.user_only);
    json.member("status", status_name(event_.status));
    if (event_.status != Status::kCounted) return;

    const Tally& total = event_.total;
    const double running = event_.is_scaled_up() ? static_cast<double>(total.running_ns) /
                                                       static_cast<double>(total.enabled_ns)
                                                 : 1;
    json.member("unit", info.unit).member("scale", info.scale);
    json.member("attributedTo", info.attributed_to).member("running", running);
    json.member("total", page_total(total)).key("samples").verbatim(std::to_string(total.samples));
    json.member("inNoRow", in_no_row_).key("rows").array([&] {
      for (std::size_t row = 0; row < rows_.size(); ++row)
        json.value(report_.cell(row, event_) != nullptr ? std::optional(rows_[row]) : std::nullopt);
    });
    json.member("uncovered", uncovered_);
    json.member("lineValues", values_).member("lineSamples", samples_);
    json.key("weights").array([&] {
      for (std::size_t field = 0; event_.weights && field < kWeightFields.size(); ++field)
        if (event_.weights->all.fields[field].max() > 0)
          json.object([&] { write_weight_members(json, field); });
    });
  }

 private:
  using Counts = std::vector<std::uint64_t>;

  void add_stack(const StackLine& line) {
    const auto cell = std::ranges::find_if(
        line.cells, [&](const StackCell& other) { return other.key.column == event_.info.column; });
    const bool has_cell = cell != line.cells.end();
    values_.push_back(line.values[index_]);
    samples_.push_back(has_cell ? cell->samples : 0);
    if (!event_.weights) return;

    const auto& all = report_.profile->weights;
    const auto found = has_cell ? all.find(cell->key) : all.end();
    const Weights none;
    const Weights& weights = found == all.end() ? none : found->second;
    for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
      weight_sums_[field].push_back(weights.fields[field].sum());
      weight_counts_[field].push_back(weights.fields[field].count());
    }
  }

  void write_weight_members(JsonWriter& json, std::size_t field) const {
    const auto write_pair = [&](const auto& label, const Weights& weights) {
      json.array([&] { write_page_histogram(json.value(label), weights.fields[field]); });
    };
    json.member("field", kWeightFields[field]);
    write_page_histogram(json.key("all"), event_.weights->all.fields[field]);
    json.key("levels").array([&] {
      for (const auto& [level, weights] : event_.weights->by_level)
        write_pair(level_name(level), weights);
    });
    json.key("rows").array([&] {
      for (std::size_t row = 0; row < rows_.size(); ++row)
        if (const Weights* weights = report_.weights(row, event_)) write_pair(row, *weights);
    });
    json.member("sums", weight_sums_[field]).member("counts", weight_counts_[field]);
  }

  const Report& report_;
  const EventResult& event_;
  std::size_t index_;

  // By row: the whole value, and the part that no sample covers.
  Counts rows_;
  Counts uncovered_;
  std::uint64_t in_no_row_ = 0;

  // One entry for each line that has a stack.
  Counts values_;
  Counts samples_;
  std::array<Counts, kWeightFields.size()> weight_sums_;
  std::array<Counts, kWeightFields.size()> weight_counts_;
};

void write_page_keys(JsonWriter& json, const Report& report) {
  const std::vector<KeyField> keys = key_fields(report.keys, {});
  std::vector<std::vector<std::string>> values(keys.size());
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    auto column = values.begin();
    for (KeyField& field : key_fields(report, row)) (column++)->push_back(std::move(field.value));
  }
  for (std::size_t index = 0; index < keys.size(); ++index)
    json.object([&] {
      const bool is_text = keys[index].is_text;
      json.member("name", keys[index].name).member("isText", is_text).key("values").array([&] {
        for (const std::string& value : values[index])
          is_text ? json.value(value) : json.verbatim(value);
      });
    });
}

std::vector<std::string> page_warnings(const Report& report) {
  std::vector<std::string> warnings;
  for (const EventResult& event : report.events)
    for (const std::string& note : report.inexact_notes(event)) warnings.push_back(note + ".");
  if (report.losses != Losses{}) {
    std::vector<std::string> parts = explain_losses(report.losses, {});
    parts.insert(parts.begin(), "Losses: " + join(list_losses(report.losses), ", "));
    warnings.push_back(join(parts, " — ") + ".");
  }
  if (report.file && report.file->cut_short)
    warnings.emplace_back("The file is cut short, so the end of the run is missing.");
  if (!report.profile->has_callers)
    warnings.emplace_back("The samples have no callers. Record with -g to get whole stacks.");
  return warnings;
}

void write_page_data(const Report& report, std::size_t first_event, const Sink& sink) {
  PageStacks stacks(*report.profile);
  std::vector<PageEvent> events;
  events.reserve(report.events.size());
  for (std::size_t index = 0; index < report.events.size(); ++index)
    events.emplace_back(report, index);
  std::vector<std::size_t> line_rows;
  std::vector<std::uint32_t> line_nodes;
  for_each_stack_line(report, [&](const StackLine& line) {
    for (PageEvent& event : events) event.add(line);
    if (line.stack == kEmptyStack || !line.row) return;
    line_rows.push_back(*line.row);
    line_nodes.push_back(stacks.node_of(line.stack));
  });

  JsonWriter json(sink, JsonWriter::Style::kScript);
  json.object([&] {
    json.member("subject", report.subject).member("beganMs", report.began_ns / kNsPerMs);
    json.member("durationNs", static_cast<double>(report.duration_ns));
    json.member("engine", report.file ? std::nullopt : std::optional(report.engine));
    json.member("isComparison", report.is_comparison).member("firstEvent", first_event);
    json.member("warnings", page_warnings(report));
    json.member("bucketsPerOctave", int{PT_BUCKETS_PER_OCTAVE});
    json.member("rowCount", report.rows.size());
    json.key("keys").array([&] { write_page_keys(json, report); });
    stacks.write_members(json);
    json.key("lines").object([&] { json.member("row", line_rows).member("node", line_nodes); });
    json.object_lines("events", events, [&](const PageEvent& event) { event.write_members(json); });
  });
}

}  // namespace

void write_html(const Report& report, std::size_t event, const Sink& sink) {
  const std::size_t mark = kPage.find(kDataMark);
  sink(kPage.substr(0, mark));
  write_page_data(report, event, sink);
  sink(kPage.substr(mark + kDataMark.size()));
}

}  // namespace perftally
