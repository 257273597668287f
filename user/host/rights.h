// Who the caller is to the kernel, and what stands between them: all that decides on a remedy.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace perftally {

// With the kernel's numbers.
enum class Capability {
  kIpcLock = 14,
  kSysAdmin = 21,
  kSysResource = 24,
  kSyslog = 34,
  kPerfmon = 38,
  kBpf = 39
};
using Capabilities = std::set<Capability>;

// "cap_bpf".
std::string capability_name(Capability capability);

// What becomes of a system call before the kernel looks at the caller's rights.
enum class Reach { kReaches, kFiltered, kKills, kNotBuilt };

struct Rights {
  unsigned uid = 0;
  unsigned gid = 0;
  Capabilities effective;
  // The most that this process, or any that it starts, can ever have.
  Capabilities bounding;
  // Capabilities that are held there do not count for perf or BPF.
  bool in_user_namespace = false;
  // The running program's path, unless the kernel would ignore capabilities on that file.
  std::optional<std::string> capable_file;
  bool has_seccomp_filter = false;
  Reach perf_call = Reach::kReaches;
  Reach bpf_call = Reach::kReaches;
  // The kernel hides its own memory even from root.
  bool locked_down = false;

  // "docker", "podman" and so on; empty if there is no sign of one.
  std::string container;
  bool in_virtual_machine = false;
  // Otherwise not even root can change one from here.
  bool sysctls_are_writable = true;
  std::optional<int> paranoid;
  std::optional<std::uint64_t> kptr_restrict;

  // Whether it is in effect, and counts.
  bool has(Capability capability) const {
    return !in_user_namespace && effective.contains(capability);
  }
  // Whether `sudo` could have it.
  bool root_has(Capability capability) const {
    return !in_user_namespace && bounding.contains(capability);
  }
};

// Forks, so the caller must have no other thread.
Rights read_rights();

// A number in /proc/sys/kernel.
std::optional<std::uint64_t> kernel_setting(const std::string& name);

}  // namespace perftally
