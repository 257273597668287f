// Finds the command or advice that would give this caller a missing permission or feature. It makes
// no system call, so tests can describe any caller.
#pragma once

#include <cstdint>
#include <string>

#include "commands/doctor/diagnosis.h"
#include "host/limits.h"
#include "host/rights.h"

namespace perftally {

class Remedies {
 public:
  // `missing_capabilities` covers all failed checks. `setcap` replaces a file's whole set of
  // capabilities, so every fix that uses it must name them all.
  Remedies(Rights rights, const Capabilities& lacking);

  Remedy for_perf(PerfAccess access) const;
  Remedy for_bpf() const;
  Remedy for_kernel_symbols() const;
  Remedy for_tracefs(bool is_mounted) const;
  Remedy for_descriptors(std::uint64_t needed) const;
  // `hard_limit` is the hard RLIMIT_MEMLOCK, in bytes.
  Remedy for_locked_memory(std::uint64_t bytes_per_cpu, std::size_t cpus,
                           std::uint64_t hard_limit) const;
  // Takes assignments such as "kernel.nmi_watchdog=0".
  Remedy by_sysctl(const std::string& settings) const;

 private:
  std::string as_root(const std::string& command) const;
  bool file_can_have(const Capabilities& needed) const;
  std::string setcap() const;
  Remedy by_capabilities(const Capabilities& needed) const;
  Remedy for_call(Reach reach, const std::string& call, const std::string& option) const;
  Remedy for_policy() const;

  Rights rights_;
  Capabilities for_file_;
};

}  // namespace perftally
