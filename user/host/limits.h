// What the kernel's settings and the caller's limits allow, and how to widen them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"

namespace perftally {

std::optional<int> perf_event_paranoid();
std::optional<std::uint64_t> max_sample_rate();
// In each half of a stack that the kernel unwinds.
std::optional<std::uint64_t> max_stack_frames();

// What perf_event_open refused to count, by the highest paranoid level that allows it.
enum class PerfAccess { kWholeCpus = 0, kKernelMode = 1, kUserMode = 2 };

// The remedy for such a refusal at that paranoid level.
std::string perf_access_hint(PerfAccess access, std::optional<int> paranoid);

class OutOfDescriptors : public Error {
 public:
  using Error::Error;
};

// How many more fit under the limit.
std::size_t free_descriptors();

// Throws OutOfDescriptors, naming the number needed, if that many more descriptors would not fit
// under the limit.
void require_descriptors(std::size_t more);

}  // namespace perftally
