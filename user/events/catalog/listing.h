// The events and metrics of a machine, as `list` shows them.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

enum class Category { kHardware, kCache, kSoftware, kTool, kPmu, kVendor, kTracepoint, kMetric };

inline constexpr std::array<std::string_view, 8> kCategoryNames{
    "hardware", "cache", "software", "tool", "pmu", "vendor", "tracepoint", "metric"};

// What becomes of it when this user counts a command.
struct Openness {
  // From worst to best.
  enum class Status { kNo, kNotTried, kUserMode, kYes };
  Status status = Status::kNotTried;
  // Unless it simply opens. It does not name the event, so that many share it.
  std::string reason;
};

struct ListedEvent {
  // As -e or -M takes it.
  std::string name;
  Category category = Category::kHardware;
  // Other names of the same.
  std::vector<std::string> aliases;
  std::string description;
  // For boxes, the name of their kind.
  std::string pmu;
  std::string unit;
  // Of a metric.
  std::string formula;
  Openness openness;
};

}  // namespace perftally
