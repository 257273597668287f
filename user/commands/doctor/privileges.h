// Reads the caller's capabilities, seccomp filter, container and sysctls. `doctor` uses them to
// choose which fix to suggest.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "host/limits.h"

namespace perftally {

using Capabilities = std::set<Capability>;

// "cap_bpf".
std::string capability_name(Capability capability);

// What happens to a system call before the kernel checks the caller's privileges: seccomp may fail
// it or kill the caller, and the kernel may be built without it.
enum class SyscallAccess { kAllowed, kFiltered, kKills, kNotBuilt };

struct Privileges {
  unsigned uid = 0;
  unsigned gid = 0;
  Capabilities effective;
  // The bounding set, which limits this process and all that it starts.
  Capabilities bounding;
  // Capabilities in a user namespace do not count for perf or BPF.
  bool in_user_namespace = false;
  // The running program's path, if `setcap` on it would take effect.
  std::optional<std::string> setcap_path;
  bool has_seccomp_filter = false;
  SyscallAccess perf_call = SyscallAccess::kAllowed;
  SyscallAccess bpf_call = SyscallAccess::kAllowed;
  // lockdown=confidentiality: the kernel hides its memory even from root.
  bool locked_down = false;

  // "docker", "podman" and so on; empty if there is no sign of one.
  std::string container;
  bool in_virtual_machine = false;
  // If this is false, not even root can change a sysctl from here.
  bool sysctls_are_writable = true;
  std::optional<int> paranoid;
  std::optional<std::uint64_t> kptr_restrict;

  // Whether the capability is effective in the initial user namespace.
  bool has(Capability capability) const {
    return !in_user_namespace && effective.contains(capability);
  }
  // Whether `sudo` would grant the capability.
  bool root_has(Capability capability) const {
    return !in_user_namespace && bounding.contains(capability);
  }
};

// Forks, so the caller must have no other thread.
Privileges read_privileges();

}  // namespace perftally
