// The keys that rows are grouped by (--by), and the identity of a thread, from which a row's key
// values are taken.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/ids.h"
#include "model/cgroup.h"

namespace perftally {

struct Keys {
  bool thread = false;
  bool process = false;
  bool comm = false;
  bool cgroup = false;
  bool cpu = false;
  bool core = false;
  bool die = false;
  bool socket = false;
  bool node = false;
  bool mem = false;
  bool function = false;
  bool dso = false;
  // With `function`: each source line of a function is its own row.
  bool line = false;

  bool operator==(const Keys&) const = default;
  Keys& operator|=(const Keys& other);

  bool any() const { return *this != Keys{}; }
  // Whether a count's row depends on the task that caused it.
  bool need_task() const { return show_comm() || cgroup; }
  // Whether a count's row depends on the CPU.
  bool need_cpu() const { return cpu || node || show_socket(); }
  // Whether a count's row depends on the sampled address.
  bool need_code() const { return function || dso; }
  Keys without_code() const;
  // The keys under which a run must keep its stacks, so that it can show them by these keys later.
  Keys for_stacks() const;
  bool show_pid() const { return thread || process; }
  bool show_comm() const { return show_pid() || comm; }
  bool show_die() const { return core || die; }
  bool show_socket() const { return socket || show_die(); }
};

// Parses a list such as "thread,cpu".
Keys parse_keys(std::string_view text);

// A task's name as the kernel holds it: up to 15 bytes of anything but NUL.
class Comm {
 public:
  Comm() = default;
  // Takes the text up to its first NUL.
  explicit Comm(std::string_view text);

  std::string_view view() const { return bytes_.data(); }
  // The defaulted operator would call memcmp out of line; this one is inlined.
  bool operator==(const Comm& other) const {
    return std::memcmp(bytes_.data(), other.bytes_.data(), sizeof bytes_) == 0;
  }

 private:
  std::array<char, 16> bytes_{};
};

struct Thread {
  // Unique within a run, unlike the tid.
  ThreadSerial serial{};
  // Distinguishes the processes that have used one pid.
  std::uint64_t process_instance = 0;
  Pid pid{};
  Tid tid{};
  Comm comm;
  // The name of the process's row until its leader thread counts something.
  Comm process_comm;
  // Set only when rows are by cgroup.
  CgroupPath cgroup;

  bool operator==(const Thread&) const = default;
};

}  // namespace perftally
