// Finds the command or advice that would give this caller a missing permission or feature. It makes
// no system call, so tests can describe any caller.
//
// A sysctl lasts until the next boot. File capabilities last until the file is replaced, and do not
// pass to the commands that perftally launches.
#pragma once

#include <cstdint>
#include <string>

#include "commands/doctor/diagnosis.h"
#include "commands/doctor/privileges.h"
#include "host/limits.h"

namespace perftally {

class FixFinder {
 public:
  // `missing_capabilities` covers all failed checks. `setcap` replaces a file's whole set of
  // capabilities, so every fix that uses it must name all the missing capabilities.
  FixFinder(Privileges privileges, const Capabilities& missing_capabilities);

  Fix for_perf(PerfAccess access) const;
  Fix for_bpf() const;
  Fix for_kernel_symbols() const;
  Fix for_tracefs(bool is_mounted) const;
  Fix for_descriptors(std::uint64_t needed) const;
  // `hard_limit` is the hard RLIMIT_MEMLOCK, in bytes.
  Fix for_locked_memory(std::uint64_t bytes_per_cpu, std::size_t cpus,
                        std::uint64_t hard_limit) const;
  // Takes assignments such as "kernel.nmi_watchdog=0".
  Fix by_sysctl(const std::string& settings) const;

 private:
  std::string as_root(const std::string& command) const;
  Fix by_capabilities(const Capabilities& needed) const;
  Fix for_syscall(SyscallAccess syscall_access, const std::string& call,
                  const std::string& option) const;
  Fix for_policy() const;

  Privileges privileges_;
  Capabilities file_capabilities_;
};

}  // namespace perftally
