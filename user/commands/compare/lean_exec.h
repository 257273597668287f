// An exec after which the kernel's figure of peak memory is the program's own.
//
// ru_maxrss outlives an exec, so it is never less than what the forked copy of perftally held,
// which is more than many programs need. The child therefore gives up its memory first.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/cpu_times.h"

namespace perftally {

class LeanExec {
 public:
  // Make it before the fork. The program also gets perftally's environment, with the `assignments`
  // (NAME=VALUE) on top.
  LeanExec(const std::string& path, const std::vector<std::string>& words,
           const std::vector<std::string>& assignments);
  LeanExec(const LeanExec&) = delete;
  LeanExec& operator=(const LeanExec&) = delete;
  ~LeanExec();

  // In the child. It exits if the exec fails.
  [[noreturn]] void exec() const noexcept;

  // These hold in the parent, once the child has ended.

  // The errno of an exec that failed, or 0.
  int error() const;
  // Just before the exec, on the clock of now_ns().
  std::uint64_t began_ns() const;
  // From the child's usage, without what it used before the exec.
  CpuTimes own_times(const rusage& usage) const;
  // In bytes, from the child's ru_maxrss. Empty if that may be the memory of before the exec.
  std::optional<std::uint64_t> own_peak(long maxrss_kib) const;

 private:
  struct Shared;

  // Shared with the child, so it keeps its contents when that drops all its pages.
  Shared* shared_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace perftally
