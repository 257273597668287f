// Reads the caller's capabilities, the perf sysctls and the limit on file descriptors, and says how
// to raise them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"

namespace perftally {

// The values are the kernel's CAP_* numbers.
enum class Capability {
  kIpcLock = 14,
  kSysAdmin = 21,
  kSysResource = 24,
  kSyslog = 34,
  kPerfmon = 38,
  kBpf = 39
};

// Whether the capability is in the effective set.
bool has_capability(Capability capability);

// Reads a number in /proc/sys/kernel.
std::optional<std::uint64_t> read_kernel_sysctl(const std::string& name);
std::optional<int> perf_event_paranoid();
std::optional<std::uint64_t> max_sample_rate();
// Returns kernel.perf_event_max_stack, which applies to a stack's kernel and user part separately.
std::optional<std::uint64_t> max_stack_frames();

// The kinds of counting that perf_event_open can refuse. Each value is the highest level of
// perf_event_paranoid that allows that kind.
enum class PerfAccess { kWholeCpus = 0, kKernelMode = 1, kUserMode = 2 };

// Returns the suggested fix for such a refusal at the current paranoid level.
std::string perf_access_hint(PerfAccess access, std::optional<int> paranoid);

class OutOfFds : public Error {
 public:
  using Error::Error;
};

// Returns how many more file descriptors fit under RLIMIT_NOFILE.
std::size_t available_fds();

// Throws OutOfFds, with the number needed, unless that many more file descriptors fit.
void require_fds(std::size_t more);

}  // namespace perftally
