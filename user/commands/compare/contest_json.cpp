// Writes and reads schema 1 of the JSON of `compare`, which is also the format of a baseline.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/strings.h"
#include "commands/compare/print_contest.h"
#include "formats/text.h"

namespace perftally {
namespace {

using Document = nlohmann::json;

constexpr int kContestSchema = 1;
constexpr const char* kSaveHint = "save one with `perftally compare -o FILE.json 'COMMAND'`";
// These limits keep the squares of variances finite.
constexpr double kLargestValue = 1e30;
constexpr double kSmallestValue = 1e-30;

std::string_view ruling_name(Ruling ruling) {
  constexpr std::array kNames{"passed", "unknown", "failed"};
  return kNames.at(static_cast<std::size_t>(ruling));
}

// JSON has no infinity.
std::string real_member(std::string_view name, double value) {
  return std::isfinite(value) ? fmt::format(R"(, "{}": {})", name, json_real(value)) : "";
}

std::string values_array(const Measure& measure) {
  std::vector<std::string> texts;
  texts.reserve(measure.values.size());
  for (const auto& value : measure.values)
    texts.push_back(value ? fmt::format("{}", *value) : "null");
  return "[" + join(texts, ", ") + "]";
}

std::string measure_object(const MeasureStanding& line) {
  constexpr std::string_view kBreak = ",\n     ";
  const Measure& measure = *line.measure;
  std::string text =
      fmt::format(R"({{"name": {}, "status": "{}", "unit": {})", json_string(measure.name),
                  status_name(measure.status()), json_string(measure.unit));
  if (measure.user_only) text += R"(, "user_only": true)";
  if (measure.incomplete)
    text += fmt::format(R"(, "incomplete": "{}")", cause_name(*measure.incomplete));
  if (measure.running_share < 1) text += real_member("running_share", measure.running_share);
  if (line.ruling) text += fmt::format(R"(, "gate": "{}")", ruling_name(*line.ruling));
  if (const auto& summary = line.summary)
    text += fmt::format(R"({}"mean": {}{}{}{}{}, "outliers": {})", kBreak, json_real(summary->mean),
                        summary->deviation ? real_member("stddev", *summary->deviation) : "",
                        real_member("min", summary->min), real_member("median", summary->median),
                        real_member("max", summary->max), summary->outliers);
  if (const auto& change = line.change)
    text += fmt::format(R"({}"change": {{"verdict": "{}"{}{}{}}})", kBreak, direction_of(*change),
                        real_member("percent", change->percent), real_member("low", change->low),
                        real_member("high", change->high));
  if (!line.obstacle.empty()) text += fmt::format(R"(, "not_compared": "{}")", line.obstacle);
  return text + fmt::format(R"({}"values": {}}})", kBreak, values_array(measure));
}

void write_contenders(const Standings& standings, bool of_baseline, const Sink& sink) {
  std::string_view comma;
  // The index of each command in its JSON list. The baseline's commands have a list of their own.
  std::vector<std::size_t> places;
  std::array<std::size_t, 2> counts{};
  for (const Standing& standing : standings.all) {
    places.push_back(counts.at(standing.in_baseline ? 1 : 0)++);
    if (standing.in_baseline != of_baseline) continue;
    const Contender& contender = *standing.contender;
    sink(fmt::format("{}\n  {{\"command\": {}, \"runs\": {}", std::exchange(comma, ","),
                     json_string(contender.command), contender.runs()));
    if (contender.failures > 0) sink(fmt::format(R"(, "failed_runs": {})", contender.failures));
    if (!contender.shell.empty()) sink(R"(, "shell": )" + json_string(contender.shell));
    if (standing.reference) sink(fmt::format(R"(, "reference": {})", places[*standing.reference]));
    sink(R"(, "measures": [)");
    for (const MeasureStanding& line : standing.measures)
      sink((&line == standing.measures.data() ? "\n    " : ",\n    ") + measure_object(line));
    sink("]}");
  }
}

// A value of a saved JSON document, with its path for error messages.
class SavedValue {
 public:
  SavedValue(const Document& value, std::string path, const std::string& file)
      : value_(value), path_(std::move(path)), file_(file) {}

  void require(bool holds, std::string_view fault) const {
    if (!holds)
      throw Error(fmt::format("the baseline '{}' is damaged: {} {}", file_, path_, fault),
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
    require(value == 0 || (value >= kSmallestValue && value <= kLargestValue), "is out of range");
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

Measure read_measure(const SavedValue& node, double runs) {
  Measure measure{.name = node.member("name").text(),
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
                     (measure.supported || measure.known().empty()),
                 "does not match the values");

  // Only the values are used, so an edit of the mean alone would otherwise be silently ignored.
  if (measure.status() == Status::kCounted) {
    const SavedValue mean = node.member("mean");
    mean.require(
        std::abs(mean.number() - summarize_sample(measure.known()).mean) <= mean.number() * 1e-9,
        "is not the mean of the values");
  }
  return measure;
}

Contender read_contender(const SavedValue& node) {
  Contender contender{.command = node.member("command").text()};
  if (node.has("shell")) contender.shell = node.member("shell").text();
  const double runs = node.member("runs").number();
  if (node.has("failed_runs")) {
    const SavedValue failed = node.member("failed_runs");
    failed.require(failed.number() <= std::min<double>(runs, kMostRuns), "is more than the runs");
    contender.failures = static_cast<std::size_t>(failed.number());
  }
  for (const SavedValue& measure : node.member("measures").items())
    contender.measures.push_back(read_measure(measure, runs));
  return contender;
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

void write_contest_json(const Standings& standings, const Sink& sink) {
  const Contest& contest = *standings.contest;
  sink(fmt::format(
      R"({{"schema": {}, "kind": "compare", "confidence": {}, "warmup": {}, "machine": {})",
      kContestSchema, kConfidence, contest.warmups, json_string(contest.machine)));
  if (contest.interrupted) sink(R"(, "interrupted": true)");
  if (standings.ruling)
    sink(fmt::format(",\n \"gate\": {{\"status\": \"{}\"{}{}}}", ruling_name(*standings.ruling),
                     real_member("fail_above", *standings.fail_above),
                     real_member("interval_confidence", standings.gate_confidence)));
  sink(",\n \"commands\": [");
  write_contenders(standings, false, sink);
  if (const Baseline* baseline = standings.baseline) {
    sink(fmt::format("],\n \"baseline\": {{\"file\": {}, \"machine\": {}, \"commands\": [",
                     json_string(baseline->path), json_string(baseline->contest.machine)));
    write_contenders(standings, true, sink);
  }
  sink(standings.baseline != nullptr ? "]}}\n" : "]}\n");
}

Contest read_contest_json(std::string_view text, const std::string& name) {
  const Document document = parse_baseline(text, name);
  if (!document.contains("kind") || document["kind"] != "compare")
    throw Error(fmt::format("the baseline '{}' is not the JSON of `perftally compare`", name),
                kSaveHint);
  const SavedValue root(document, "", name);
  if (const double schema = root.member("schema").number(); schema != kContestSchema)
    throw Error(fmt::format("the baseline '{}' has schema {}, and this perftally reads {}", name,
                            schema, kContestSchema),
                "use the perftally that saved it, or save it again with this one");

  Contest contest{.machine = root.member("machine").text(),
                  .interrupted = root.flag("interrupted")};
  const SavedValue commands = root.member("commands");
  for (const SavedValue& command : commands.items())
    contest.contenders.push_back(read_contender(command));
  commands.require(!contest.contenders.empty(), "is empty");
  return contest;
}

}  // namespace perftally
