// Writes and reads schema 1 of the JSON of `compare`, which is also the format of a baseline.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/strings.h"
#include "commands/compare/result_formats.h"
#include "formats/json_writer.h"

namespace perftally {
namespace {

using Document = nlohmann::json;

constexpr int kBenchmarkSchema = 1;
// These limits keep the squares of variances finite.
constexpr double kMaxSavedValue = 1e30;
constexpr double kMinSavedValue = 1e-30;

std::string_view gate_status_name(ThresholdResult gate) {
  constexpr std::array kNames{"passed", "unknown", "failed"};
  return kNames.at(static_cast<std::size_t>(gate));
}

void write_measure(const MeasureResult& line, JsonWriter& json) {
  const RunValues& measure = *line.measure;
  json.member("name", measure.name).member("status", status_name(measure.status()));
  json.member("unit", measure.unit).flag("user_only", measure.user_only);
  if (measure.incomplete) json.member("incomplete", cause_name(*measure.incomplete));
  json.member_if(measure.running_share < 1, "running_share", measure.running_share);
  if (line.gate) json.member("gate", gate_status_name(*line.gate));
  if (const auto& summary = line.summary) {
    json.new_line().member("mean", summary->mean).member_if("stddev", summary->stddev);
    json.member("min", summary->min).member("median", summary->median).member("max", summary->max);
    json.member("outliers", summary->outliers);
  }
  if (const auto& change = line.change)
    json.new_line().key("change").object([&] {
      json.member("verdict", direction_of(*change));
      // JSON has no infinity, so an unbounded value is left out.
      json.member_if(std::isfinite(change->percent), "percent", change->percent);
      json.member_if(std::isfinite(change->low), "low", change->low);
      json.member_if(std::isfinite(change->high), "high", change->high);
    });
  json.member_if(!line.incomparable_reason.empty(), "not_compared", line.incomparable_reason);
  // Whole counts are written as integers, without the ".0" of other reals.
  json.new_line().key("values").array([&] {
    for (const auto& value : measure.values)
      json.verbatim(value ? fmt::format("{}", *value) : "null");
  });
}

// Writes either the baseline's commands or the others. Each kind has a list of its own, and
// "reference" is an index into one of those.
void write_commands(const BenchmarkResult& result, bool of_baseline, JsonWriter& json) {
  std::vector<std::size_t> indexes;
  std::array<std::vector<const CommandResult*>, 2> lists;
  for (const CommandResult& command : result.all) {
    std::vector<const CommandResult*>& list = lists.at(command.in_baseline ? 1 : 0);
    indexes.push_back(list.size());
    list.push_back(&command);
  }
  json.object_lines("commands", lists.at(of_baseline ? 1 : 0), [&](const CommandResult* command) {
    const BenchmarkCommand& measured = *command->measured;
    json.member("command", measured.command).member("runs", measured.runs());
    json.member_if(measured.failures > 0, "failed_runs", measured.failures);
    json.member_if(!measured.shell.empty(), "shell", measured.shell);
    if (command->reference) json.member("reference", indexes[*command->reference]);
    json.object_lines("measures", command->measures,
                      [&](const MeasureResult& line) { write_measure(line, json); });
  });
}

Error invalid_baseline(const std::string& name, const std::string& problem) {
  return Error(fmt::format("the baseline '{}' {}", name, problem),
               "save one with `perftally compare -o FILE.json 'COMMAND'`");
}

// A value of a saved JSON document, with its path for error messages.
class SavedValue {
 public:
  SavedValue(const Document& value, std::string path, const std::string& file)
      : value_(value), path_(std::move(path)), file_(file) {}

  void require(bool condition, std::string_view problem) const {
    if (!condition) throw invalid_baseline(file_, fmt::format("is damaged: {} {}", path_, problem));
  }

  bool has(const char* key) const { return value_.contains(key); }
  bool is_null() const { return value_.is_null(); }
  SavedValue member(const char* key) const {
    SavedValue found(has(key) ? value_[key] : value_, path_ + "." + key, file_);
    found.require(has(key), "is missing");
    return found;
  }
  std::vector<SavedValue> items() const {
    require(value_.is_array(), "is not a list");
    std::vector<SavedValue> nodes;
    for (const Document& item : value_)
      nodes.emplace_back(item, fmt::format("{}[{}]", path_, nodes.size()), file_);
    return nodes;
  }
  std::string text() const {
    require(value_.is_string(), "is not a string");
    return value_.get<std::string>();
  }
  double number() const {
    require(value_.is_number(), "is not a number");
    const auto value = value_.get<double>();
    require(value == 0 || (value >= kMinSavedValue && value <= kMaxSavedValue), "is out of range");
    return value;
  }
  bool flag(const char* key) const {
    if (!has(key)) return false;
    member(key).require(value_[key].is_boolean(), "is neither true nor false");
    return value_[key].get<bool>();
  }

 private:
  const Document& value_;
  std::string path_;
  const std::string& file_;
};

RunValues read_measure(const SavedValue& node, double runs) {
  RunValues measure{.name = node.member("name").text(),
                    .unit = node.member("unit").text(),
                    .user_only = node.flag("user_only")};
  const SavedValue status = node.member("status");
  measure.supported = status.text() != status_name(Status::kNotSupported);
  if (node.has("running_share")) measure.running_share = node.member("running_share").number();
  const SavedValue values = node.member("values");
  for (const SavedValue& value : values.items())
    measure.values.push_back(value.is_null() ? std::nullopt : std::optional(value.number()));
  values.require(static_cast<double>(measure.values.size()) == runs,
                 "must have one entry for each run");
  status.require(status.text() == status_name(measure.status()) &&
                     (measure.supported || measure.counted_values().empty()),
                 "does not match the values");

  // Only the values are used, so an edit of the mean alone would otherwise be silently ignored.
  if (measure.status() == Status::kCounted) {
    const SavedValue mean = node.member("mean");
    mean.require(std::abs(mean.number() - summarize_sample(measure.counted_values()).mean) <=
                     mean.number() * 1e-9,
                 "is not the mean of the values");
  }
  return measure;
}

BenchmarkCommand read_command(const SavedValue& node) {
  BenchmarkCommand measured{.command = node.member("command").text()};
  if (node.has("shell")) measured.shell = node.member("shell").text();
  const double runs = node.member("runs").number();
  if (node.has("failed_runs")) {
    const SavedValue failed = node.member("failed_runs");
    failed.require(failed.number() <= std::min<double>(runs, kMaxRuns), "is more than the runs");
    measured.failures = static_cast<std::size_t>(failed.number());
  }
  for (const SavedValue& measure : node.member("measures").items())
    measured.measures.push_back(read_measure(measure, runs));
  return measured;
}

Document parse_baseline(std::string_view text, const std::string& name) {
  if (trim(text).empty()) throw invalid_baseline(name, "is empty");
  if (text.find('\0') != std::string_view::npos) throw invalid_baseline(name, "is not UTF-8 text");
  try {
    return Document::parse(text);
  } catch (const Document::exception& error) {
    // The library's text begins with its own code for the error, and may end with much of the file.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(reason.find(' ') + 1, 200);
    throw invalid_baseline(name, fmt::format("is not valid JSON: {}", reason));
  }
}

}  // namespace

void write_benchmark_json(const BenchmarkResult& result, const Sink& sink) {
  const Benchmark& benchmark = *result.benchmark;
  JsonWriter json(sink);
  json.object([&] {
    json.member("schema", kBenchmarkSchema).member("kind", "compare");
    json.member("confidence", kConfidence).member("warmup", benchmark.warmups);
    json.member("machine", benchmark.machine).flag("interrupted", benchmark.interrupted);
    if (result.gate)
      json.new_line().key("gate").object([&] {
        json.member("status", gate_status_name(*result.gate));
        json.member("fail_above", result.fail_above);
        json.member("interval_confidence", result.gate_confidence);
      });
    write_commands(result, false, json);
    if (const Baseline* baseline = result.baseline)
      json.new_line().key("baseline").object([&] {
        json.member("file", baseline->path).member("machine", baseline->benchmark.machine);
        write_commands(result, true, json);
      });
  });
}

Benchmark read_benchmark_json(std::string_view text, const std::string& name) {
  const Document document = parse_baseline(text, name);
  if (!document.contains("kind") || document["kind"] != "compare")
    throw invalid_baseline(name, "is not the JSON of `perftally compare`");
  const SavedValue root(document, "", name);
  if (const double schema = root.member("schema").number(); schema != kBenchmarkSchema)
    throw Error(fmt::format("the baseline '{}' has schema {}, and this perftally reads {}", name,
                            schema, kBenchmarkSchema),
                "use the perftally that saved it, or save it again with this one");

  Benchmark benchmark{.machine = root.member("machine").text(),
                      .interrupted = root.flag("interrupted")};
  const SavedValue commands = root.member("commands");
  for (const SavedValue& command : commands.items())
    benchmark.commands.push_back(read_command(command));
  commands.require(!benchmark.commands.empty(), "is empty");
  return benchmark;
}

}  // namespace perftally
