// Why an event's total can be less than what its target did.
#pragma once

#include <cstdint>
#include <string_view>

namespace perftally {

// Saved profiles hold these numbers. Of two causes, a result names the later.
enum class Incomplete : std::uint8_t {
  kThrottled,         // the counter also samples, and the kernel throttled it
  kFailedRead,        // the counter could not be read, or was taken off its PMU for good
  kUncountedCpu,      // a CPU came online, and has no counter
  kAttachRace,        // threads were created while inherited events were being opened
  kSetuid,            // the kernel removed a task's events at an exec
  kCollectorFailure,  // perftally stopped reading the kernel's results
};

// For scripts, such as "setuid". Empty for a number that is no cause.
std::string_view cause_name(Incomplete cause);
// For people: what happened, as a clause.
std::string_view cause_text(Incomplete cause);
// Empty if another message has it.
std::string_view cause_remedy(Incomplete cause);

}  // namespace perftally
