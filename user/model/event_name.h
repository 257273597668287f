// Tells which event a name in some results stands for, without the machine that counted it.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

// All that perf knows, including those that perftally refuses.
inline constexpr std::string_view kModifierLetters = "ukhIGHpPSDWebR";

struct EventName {
  // Without modifiers, and without the terms that only say how it was sampled.
  std::string base;
  bool is_user_only = false;
  bool is_kernel_only = false;

  // A run may have had to leave out the kernel, but to count nothing else is another event.
  std::string common() const;
};

EventName parse_event_name(std::string_view name);

}  // namespace perftally
