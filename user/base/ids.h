// Strong types for ids, so that the compiler rejects a pid where a tid or a CPU belongs.
#pragma once

#include <cstdint>
#include <type_traits>

namespace perftally {

// Process and thread ids are those of perftally's own pid namespace.
enum class Pid : std::int32_t {};
enum class Tid : std::int32_t {};
enum class Cpu : std::int32_t {};
enum class Core : std::int32_t {};
enum class Die : std::int32_t {};
enum class Socket : std::int32_t {};
enum class Node : std::int32_t {};
// The kernel's id of one opened perf event (PERF_EVENT_IOC_ID).
enum class EventId : std::uint64_t {};
// Identifies one thread for a whole run. A tid cannot, because the kernel reuses tids.
enum class ThreadSerial : std::uint64_t {};

inline constexpr Tid kAnyTask{-1};
inline constexpr Tid kCallingThread{0};
inline constexpr Cpu kAnyCpu{-1};

template <class Id>
constexpr std::underlying_type_t<Id> raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

constexpr Tid leader_of(Pid pid) {
  return Tid{raw(pid)};
}

}  // namespace perftally
