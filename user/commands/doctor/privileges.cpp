#include "commands/doctor/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>

#include "base/error.h"
#include "base/files.h"

namespace perftally {
namespace {

constexpr std::array<std::pair<Capability, const char*>, 6> kCapabilityNames{
    {{Capability::kIpcLock, "cap_ipc_lock"},
     {Capability::kSysAdmin, "cap_sys_admin"},
     {Capability::kSysResource, "cap_sys_resource"},
     {Capability::kSyslog, "cap_syslog"},
     {Capability::kPerfmon, "cap_perfmon"},
     {Capability::kBpf, "cap_bpf"}}};

// `call` passes arguments that the kernel rejects with EINVAL before it checks any privilege. It
// runs in a child process, because a seccomp filter may kill the caller.
SyscallAccess probe_syscall(const std::function<long()>& call) {
  const pid_t child = fork();
  if (child < 0) throw system_error("cannot start a process", errno);
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    _exit(call() < 0 ? errno : 0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) return SyscallAccess::kKills;
  if (prctl(PR_GET_SECCOMP) > 0 && WEXITSTATUS(status) != EINVAL) return SyscallAccess::kFiltered;
  return WEXITSTATUS(status) == ENOSYS ? SyscallAccess::kNotBuilt : SyscallAccess::kAllowed;
}

bool is_in_user_namespace() {
  constexpr ino_t kInitialUserNamespace = 0xEFFFFFFD;
  struct stat own {};
  return stat("/proc/self/ns/user", &own) == 0 && own.st_ino != kInitialUserNamespace;
}

bool is_mounted_with(const std::string& path, unsigned long flags) {
  struct statvfs mount {};
  return statvfs(path.c_str(), &mount) != 0 || (mount.f_flag & flags) != 0;
}

std::optional<std::string> own_file_for_setcap() {
  std::error_code ignored;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || is_mounted_with(path, ST_NOSUID | ST_RDONLY))
    return std::nullopt;
  return path;
}

std::string container_kind() {
  if (access("/run/.containerenv", F_OK) == 0) return "podman";
  if (access("/.dockerenv", F_OK) == 0) return "docker";
  if (access("/run/secrets/kubernetes.io", F_OK) == 0) return "kubernetes";
  return read_text("/run/systemd/container").value_or("");
}

// Only x86 has this flag.
bool has_hypervisor() {
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);)
    if (line.starts_with("flags")) return line.find(" hypervisor") != std::string::npos;
  return false;
}

}  // namespace

std::string capability_name(Capability capability) {
  for (const auto& [known, name] : kCapabilityNames)
    if (known == capability) return name;
  return {};
}

Privileges read_privileges() {
  Privileges privileges{
      .uid = geteuid(),
      .gid = getegid(),
      .in_user_namespace = is_in_user_namespace(),
      .setcap_path = own_file_for_setcap(),
      .has_seccomp_filter = prctl(PR_GET_SECCOMP) > 0,
      .perf_call =
          probe_syscall([] { return syscall(SYS_perf_event_open, nullptr, 0, -1, -1, ~0UL); }),
      .bpf_call = probe_syscall([] { return syscall(SYS_bpf, -1, nullptr, 0); }),
      .locked_down = read_text("/sys/kernel/security/lockdown").value_or("").find("[confid") !=
                     std::string::npos,
      .container = container_kind(),
      .in_virtual_machine = has_hypervisor(),
      .paranoid = perf_event_paranoid(),
      .kptr_restrict = read_kernel_sysctl("kptr_restrict")};
  privileges.sysctls_are_writable =
      !privileges.in_user_namespace && !is_mounted_with("/proc/sys/kernel", ST_RDONLY);
  for (const auto& [capability, name] : kCapabilityNames) {
    if (has_capability(capability)) privileges.effective.insert(capability);
    if (prctl(PR_CAPBSET_READ, static_cast<unsigned>(capability)) == 1)
      privileges.bounding.insert(capability);
  }
  return privileges;
}

}  // namespace perftally
