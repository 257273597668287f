// Running out of memory, threads or descriptors: finding it out in time, and saying what to do.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace perftally {

inline constexpr const char* kMemoryHint =
    "raise `ulimit -v`, `ulimit -d` or the cgroup's limit, or ask for fewer rows, stacks or lines";

// The remedy for an errno that means a shortage. Empty for the others.
std::string shortage_hint(int code);

// Gives the exceptions of libraries a cause and a remedy.
Error as_error(const std::exception& failure);

// Throws std::bad_alloc unless the limits leave room for that many more bytes.
void require_memory(std::uint64_t bytes);

// Running out of descriptors must not pass for a file that is not there. Call it after a failed
// open(). It keeps errno.
void check_descriptors(const std::string& path);

}  // namespace perftally
