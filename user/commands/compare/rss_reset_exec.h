// An exec after which ru_maxrss is the new program's own peak memory. The runner of `compare`
// starts every measured command with it.
//
// The kernel carries ru_maxrss across an exec, so it would never be less than the RSS of the forked
// copy of perftally, which is more than many programs need. The child therefore discards its pages
// and resets the peak first.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/cpu_times.h"

namespace perftally {

class RssResetExec {
 public:
  // Construct this before the fork. The program gets perftally's environment, with `assignments`
  // (NAME=VALUE) added.
  RssResetExec(const std::string& path, const std::vector<std::string>& words,
               const std::vector<std::string>& assignments);
  RssResetExec(const RssResetExec&) = delete;
  RssResetExec& operator=(const RssResetExec&) = delete;
  ~RssResetExec();

  // Call this in the child, which exits if the exec fails.
  [[noreturn]] void exec() const noexcept;

  // The parent may call the functions below once the child has ended.

  // The errno of an exec that failed, or 0.
  int error() const;
  // The time just before the exec, on the clock of now_ns().
  std::uint64_t began_ns() const;
  // The child's CPU times, less what it used before the exec.
  CpuTimes own_times(const rusage& usage) const;
  // Converts the child's ru_maxrss to bytes. Empty if the peak may date from before the exec.
  std::optional<std::uint64_t> own_peak(long maxrss_kib) const;

 private:
  struct Shared;

  // A MAP_SHARED mapping, which keeps its contents when the child discards its pages.
  Shared* shared_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace perftally
