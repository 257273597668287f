// The event names that are built in and need no sysfs: hardware, cache, software, raw and tool
// events.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/event.h"

namespace perftally {

struct BuiltinEvent {
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  bool operator==(const BuiltinEvent&) const = default;
};

// Looks a name up, ignoring case.
std::optional<BuiltinEvent> builtin_event(std::string_view name);

// Returns the canonical name of a hardware, cache or software event. Empty for any other.
std::optional<std::string> builtin_name(const BuiltinEvent& event);

// In the order of Tool, after kNone.
inline constexpr std::array<std::string_view, 3> kToolNames{"duration_time", "user_time",
                                                            "system_time"};
Tool tool_event(std::string_view name);

// Returns the names and aliases of hardware and software events, and the canonical cache event
// names.
std::vector<std::string> builtin_event_names();

}  // namespace perftally
