#include "commands/doctor/print_diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"
#include "formats/escape.h"
#include "formats/table/grid.h"

namespace perftally {
namespace {

const char* check_status_name(Check::Status status) {
  constexpr std::array kNames{"ok", "limited", "missing", "unknown"};
  return kNames.at(static_cast<std::size_t>(status));
}

void write_left_aligned(const std::vector<std::vector<std::string>>& rows, const Sink& sink) {
  const auto lines = [&](const EmitLine& emit) {
    for (std::vector<std::string> cells : rows) {
      for (std::string& cell : cells) cell = printable(cell);
      emit({.cells = cells});
    }
  };
  write_grid({.columns = std::vector(rows.front().size(), Align::kLeft), .lines = lines}, sink);
  sink("\n");
}

void write_engine_probes(const std::vector<EngineProbe>& engine_probes, const Sink& sink) {
  std::vector<std::vector<std::string>> rows{{"REQUEST", "ENGINE", "WHY"}};
  for (const EngineProbe& one : engine_probes) {
    if (one.engine.empty()) rows.push_back({one.request, "none", one.error});
    for (auto reason = one.reasons.rbegin(); reason != one.reasons.rend(); ++reason)
      rows.push_back(reason == one.reasons.rbegin() ? std::vector{one.request, one.engine, *reason}
                                                    : std::vector<std::string>{"", "", *reason});
  }
  write_left_aligned(rows, sink);
}

void write_wrapped(const std::string& text, const Sink& sink) {
  constexpr std::size_t kWidth = 96;
  std::string line;
  for (const std::string_view word : split(text, " ")) {
    if (!line.empty() && line.size() + word.size() >= kWidth) sink(std::exchange(line, {}) + "\n");
    line.append(line.empty() ? "  " : " ").append(printable(word));
  }
  if (!line.empty()) sink(line + "\n");
}

// One command to print, or advice if there is no command, with the checks that it fixes.
struct FixCommand {
  std::string command;
  std::string advice;
  std::vector<std::string> checks;
  bool is_alternative = true;
};

std::vector<FixCommand> merge_fixes(const std::vector<Check>& checks) {
  std::vector<FixCommand> entries;
  for (const Check& check : checks) {
    const std::vector<std::string>& commands = check.fix.commands;
    const std::string& advice = check.fix.advice;
    if (commands.empty() && advice.empty()) continue;
    for (const std::string& command : commands.empty() ? std::vector<std::string>(1) : commands) {
      auto entry = std::find_if(entries.begin(), entries.end(), [&](const FixCommand& one) {
        return one.command == command && (!command.empty() || one.advice == advice);
      });
      if (entry == entries.end()) entry = entries.insert(entry, {command});
      entry->checks.push_back(check.name);
      if (!commands.empty() && command != commands.front()) continue;
      entry->advice = advice;
      entry->is_alternative = false;
    }
  }
  std::stable_partition(entries.begin(), entries.end(),
                        [](const FixCommand& one) { return !one.command.empty(); });
  return entries;
}

void write_fixes(const std::vector<Check>& checks, const Sink& sink) {
  for (const FixCommand& entry : merge_fixes(checks)) {
    const std::string names = join(entry.checks, ", ");
    if (entry.command.empty()) {
      sink(fmt::format("No command here fixes {}:\n", names));
      write_wrapped(entry.advice, sink);
    } else {
      sink(fmt::format("{} fix {}:\n  {}\n", entry.is_alternative ? "Another way to" : "To", names,
                       printable(entry.command)));
      if (!entry.advice.empty()) write_wrapped("(" + entry.advice + ")", sink);
    }
    sink("\n");
  }
}

std::string check_json(const Check& check) {
  std::string text =
      fmt::format(R"({{"name": {}, "status": "{}", "finding": {})", json_string(check.name),
                  check_status_name(check.status), json_string(check.finding));
  if (check.fix != Fix{}) text += R"(, "commands": )" + json_array(check.fix.commands);
  if (!check.fix.advice.empty()) text += R"(, "advice": )" + json_string(check.fix.advice);
  return text + "}";
}

std::string engine_probe_json(const EngineProbe& one) {
  if (one.engine.empty())
    return fmt::format(R"({{"request": {}, "error": {}}})", json_string(one.request),
                       json_string(one.error));
  return fmt::format(R"({{"request": {}, "engine": {}, "reasons": {}, "warnings": {}}})",
                     json_string(one.request), json_string(one.engine), json_array(one.reasons),
                     json_array(one.warnings));
}

}  // namespace

void write_diagnosis_table(const Diagnosis& diagnosis, const Sink& sink) {
  sink(fmt::format(
      "Linux {}, as uid {}{}\n\n", printable(diagnosis.kernel_release), diagnosis.uid,
      diagnosis.capabilities.empty() ? "" : " with " + join(diagnosis.capabilities, ", ")));
  std::vector<std::vector<std::string>> rows{{"CHECK", "STATUS", "FINDING"}};
  for (const Check& check : diagnosis.checks)
    rows.push_back({check.name, check_status_name(check.status), check.finding});
  write_left_aligned(rows, sink);
  write_engine_probes(diagnosis.engine_probes, sink);
  write_fixes(diagnosis.checks, sink);
}

void write_diagnosis_fields(const Diagnosis& diagnosis, const Sink& sink) {
  std::vector<std::string> checks;
  for (const Check& check : diagnosis.checks) checks.push_back("\n  " + check_json(check));
  std::vector<std::string> engines;
  for (const EngineProbe& one : diagnosis.engine_probes)
    engines.push_back("\n  " + engine_probe_json(one));
  sink(fmt::format(",\n \"kernel\": {}, \"uid\": {}, \"capabilities\": {}",
                   json_string(diagnosis.kernel_release), diagnosis.uid,
                   json_array(diagnosis.capabilities)));
  sink(fmt::format(",\n \"checks\": [{}],\n \"engines\": [{}]", join(checks, ","),
                   join(engines, ",")));
}

}  // namespace perftally
