// Writes and reads schema 1 of the JSON of `compare`, which is also the format of a baseline.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/strings.h"
#include "commands/compare/result_formats.h"
#include "formats/escape.h"

namespace perftally {
namespace {

using Document = nlohmann::json;

constexpr int kBenchmarkSchema = 1;
constexpr const char* kSaveHint = "save one with `perftally compare -o FILE.json 'COMMAND'`";
// These limits keep the squares of variances finite.
constexpr double kMaxSavedValue = 1e30;
constexpr double kMinSavedValue = 1e-30;

std::string_view threshold_result_name(ThresholdResult threshold_result) {
  constexpr std::array kNames{"passed", "unknown", "failed"};
  return kNames.at(static_cast<std::size_t>(threshold_result));
}

// JSON has no infinity.
std::string real_member(std::string_view name, double value) {
  return std::isfinite(value) ? fmt::format(R"(, "{}": {})", name, json_real(value)) : "";
}

std::string values_array(const RunValues& quantity) {
  std::vector<std::string> texts;
  texts.reserve(quantity.values.size());
  for (const auto& value : quantity.values)
    texts.push_back(value ? fmt::format("{}", *value) : "null");
  return "[" + join(texts, ", ") + "]";
}

std::string quantity_object(const QuantityResult& line) {
  constexpr std::string_view kBreak = ",\n     ";
  const RunValues& quantity = *line.quantity;
  std::string text =
      fmt::format(R"({{"name": {}, "status": "{}", "unit": {})", json_string(quantity.name),
                  status_name(quantity.status()), json_string(quantity.unit));
  if (quantity.user_only) text += R"(, "user_only": true)";
  if (quantity.incomplete)
    text += fmt::format(R"(, "incomplete": "{}")", cause_name(*quantity.incomplete));
  if (quantity.running_share < 1) text += real_member("running_share", quantity.running_share);
  if (line.threshold_result)
    text += fmt::format(R"(, "gate": "{}")", threshold_result_name(*line.threshold_result));
  if (const auto& summary = line.summary)
    text += fmt::format(R"({}"mean": {}{}{}{}{}, "outliers": {})", kBreak, json_real(summary->mean),
                        summary->stddev ? real_member("stddev", *summary->stddev) : "",
                        real_member("min", summary->min), real_member("median", summary->median),
                        real_member("max", summary->max), summary->outliers);
  if (const auto& change = line.change)
    text += fmt::format(R"({}"change": {{"verdict": "{}"{}{}{}}})", kBreak, direction_of(*change),
                        real_member("percent", change->percent), real_member("low", change->low),
                        real_member("high", change->high));
  if (!line.incomparable_reason.empty())
    text += fmt::format(R"(, "not_compared": "{}")", line.incomparable_reason);
  return text + fmt::format(R"({}"values": {}}})", kBreak, values_array(quantity));
}

void write_commands(const BenchmarkResult& result, bool of_baseline, const Sink& sink) {
  std::string_view comma;
  // The index of each command in its JSON list. The baseline's commands have a list of their own.
  std::vector<std::size_t> indexes;
  std::array<std::size_t, 2> counts{};
  for (const CommandResult& command_result : result.all) {
    indexes.push_back(counts.at(command_result.in_baseline ? 1 : 0)++);
    if (command_result.in_baseline != of_baseline) continue;
    const BenchmarkCommand& measured = *command_result.measured;
    sink(fmt::format("{}\n  {{\"command\": {}, \"runs\": {}", std::exchange(comma, ","),
                     json_string(measured.command), measured.runs()));
    if (measured.failures > 0) sink(fmt::format(R"(, "failed_runs": {})", measured.failures));
    if (!measured.shell.empty()) sink(R"(, "shell": )" + json_string(measured.shell));
    if (command_result.reference)
      sink(fmt::format(R"(, "reference": {})", indexes[*command_result.reference]));
    sink(R"(, "measures": [)");
    for (const QuantityResult& line : command_result.quantities)
      sink((&line == command_result.quantities.data() ? "\n    " : ",\n    ") +
           quantity_object(line));
    sink("]}");
  }
}

// A value of a saved JSON document, with its path for error messages.
class SavedValue {
 public:
  SavedValue(const Document& value, std::string path, const std::string& file)
      : value_(value), path_(std::move(path)), file_(file) {}

  void require(bool condition, std::string_view problem) const {
    if (!condition)
      throw Error(fmt::format("the baseline '{}' is damaged: {} {}", file_, path_, problem),
                  kSaveHint);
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

RunValues read_quantity(const SavedValue& node, double runs) {
  RunValues quantity{.name = node.member("name").text(),
                     .unit = node.member("unit").text(),
                     .user_only = node.flag("user_only")};
  const SavedValue status = node.member("status");
  quantity.supported = status.text() != status_name(Status::kNotSupported);
  if (node.has("running_share")) quantity.running_share = node.member("running_share").number();
  const SavedValue values = node.member("values");
  for (const SavedValue& value : values.items())
    quantity.values.push_back(value.is_null() ? std::nullopt : std::optional(value.number()));
  values.require(static_cast<double>(quantity.values.size()) == runs,
                 "must have one entry for each run");
  status.require(status.text() == status_name(quantity.status()) &&
                     (quantity.supported || quantity.counted_values().empty()),
                 "does not match the values");

  // Only the values are used, so an edit of the mean alone would otherwise be silently ignored.
  if (quantity.status() == Status::kCounted) {
    const SavedValue mean = node.member("mean");
    mean.require(std::abs(mean.number() - summarize_sample(quantity.counted_values()).mean) <=
                     mean.number() * 1e-9,
                 "is not the mean of the values");
  }
  return quantity;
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
  for (const SavedValue& quantity : node.member("measures").items())
    measured.quantities.push_back(read_quantity(quantity, runs));
  return measured;
}

Document parse_baseline(std::string_view text, const std::string& name) {
  if (trim(text).empty()) throw Error(fmt::format("the baseline '{}' is empty", name), kSaveHint);
  if (text.find('\0') != std::string_view::npos)
    throw Error(fmt::format("the baseline '{}' is not UTF-8 text", name), kSaveHint);
  try {
    return Document::parse(text);
  } catch (const Document::exception& error) {
    // The library's text begins with its own code for the error, and may end with much of the file.
    const std::string_view reason = error.what();
    throw Error(
        fmt::format("the baseline '{}' is not valid JSON: {}", name,
                    reason.substr(0, reason.find("; last read")).substr(reason.find(' ') + 1, 200)),
        kSaveHint);
  }
}

}  // namespace

void write_benchmark_json(const BenchmarkResult& result, const Sink& sink) {
  const Benchmark& benchmark = *result.benchmark;
  sink(fmt::format(
      R"({{"schema": {}, "kind": "compare", "confidence": {}, "warmup": {}, "machine": {})",
      kBenchmarkSchema, kConfidence, benchmark.warmups, json_string(benchmark.machine)));
  if (benchmark.interrupted) sink(R"(, "interrupted": true)");
  if (result.threshold_result)
    sink(fmt::format(",\n \"gate\": {{\"status\": \"{}\"{}{}}}",
                     threshold_result_name(*result.threshold_result),
                     real_member("fail_above", *result.fail_above),
                     real_member("interval_confidence", result.gate_confidence)));
  sink(",\n \"commands\": [");
  write_commands(result, false, sink);
  if (const Baseline* baseline = result.baseline) {
    sink(fmt::format("],\n \"baseline\": {{\"file\": {}, \"machine\": {}, \"commands\": [",
                     json_string(baseline->path), json_string(baseline->benchmark.machine)));
    write_commands(result, true, sink);
  }
  sink(result.baseline != nullptr ? "]}}\n" : "]}\n");
}

Benchmark read_benchmark_json(std::string_view text, const std::string& name) {
  const Document document = parse_baseline(text, name);
  if (!document.contains("kind") || document["kind"] != "compare")
    throw Error(fmt::format("the baseline '{}' is not the JSON of `perftally compare`", name),
                kSaveHint);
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
