// Splits an event's name into its base and its modifiers, without asking the machine. `report
// --diff` uses this to pair the events of two runs.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

// All the modifiers that perf knows, including those that perftally rejects.
inline constexpr std::string_view kModifierLetters = "ukhIGHpPSDWebR";

struct EventName {
  // The name without modifiers, and without the terms that only say how the event was sampled.
  std::string base;
  bool is_user_only = false;
  bool is_kernel_only = false;

  // The name under which two runs can be compared. It drops :u, since a run may have lacked the
  // privileges to count the kernel, but keeps :k, which counts something else.
  std::string comparable_name() const;
};

EventName parse_event_name(std::string_view name);

}  // namespace perftally
