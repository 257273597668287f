#include "commands/doctor/fix_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/strings.h"

namespace perftally {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string capability_list(const Capabilities& capabilities, std::string_view separator) {
  std::vector<std::string> names;
  for (const Capability one : capabilities) names.push_back(capability_name(one));
  return join(names, separator);
}

// Combines two alternative fixes. If only one of them has a command, the other's advice is dropped.
Fix either(Fix first, const Fix& second) {
  if (first.commands.empty() && second.commands.empty())
    return {.advice = first.advice + "; or " + second.advice};
  if (first.commands.empty()) return second;
  if (second.commands.empty()) return first;
  first.commands.insert(first.commands.end(), second.commands.begin(), second.commands.end());
  return first;
}

}  // namespace

// The file always needs CAP_PERFMON, because a program with any file capability may not count its
// own child without it. The file also needs what the caller has now, because file capabilities
// replace the ambient ones.
FixFinder::FixFinder(Privileges privileges, const Capabilities& missing_capabilities)
    : privileges_(std::move(privileges)) {
  for (const Capability one :
       {Capability::kIpcLock, Capability::kSyslog, Capability::kPerfmon, Capability::kBpf})
    if (privileges_.root_has(one) &&
        (one == Capability::kPerfmon || missing_capabilities.contains(one) || privileges_.has(one)))
      file_capabilities_.insert(one);
}

std::string FixFinder::as_root(const std::string& command) const {
  return privileges_.uid == 0 ? command : "sudo " + command;
}

Fix FixFinder::by_capabilities(const Capabilities& needed) const {
  if (privileges_.setcap_path && file_capabilities_.contains(Capability::kPerfmon) &&
      std::ranges::includes(file_capabilities_, needed))
    return {{as_root(fmt::format("setcap {}=ep {}", capability_list(file_capabilities_, ","),
                                 shell_word(*privileges_.setcap_path)))},
            "setcap gives these privileges to whoever may run that file"};
  const std::string names = capability_list(needed, " and ");
  if (privileges_.in_user_namespace)
    return {.advice = fmt::format("run outside this user namespace, with {}", names)};
  if (std::ranges::all_of(needed, [&](auto one) { return privileges_.root_has(one); }))
    return {.advice = fmt::format(
                "run as root, or with {}; a file's capabilities would be ignored here", names)};
  std::vector<std::string> options;
  for (const Capability one : needed)
    options.push_back("--cap-add=" + capability_name(one).substr(4));
  return {.advice = fmt::format("start this container or service with {}, as `docker run {}` does",
                                names, join(options, " "))};
}

Fix FixFinder::by_sysctl(const std::string& settings) const {
  if (privileges_.sysctls_are_writable) return {{as_root("sysctl -w " + settings)}};
  return {.advice = fmt::format("run `sysctl -w {}` as root on the host", settings)};
}

Fix FixFinder::for_syscall(SyscallAccess syscall_access, const std::string& call,
                           const std::string& option) const {
  if (syscall_access == SyscallAccess::kNotBuilt)
    return {.advice = "boot a kernel that was built with " + option};
  return {.advice = fmt::format(
              "allow {}() in the seccomp filter of whatever started this {}. Docker's own filter "
              "does with `--cap-add=perfmon --cap-add=bpf`, and a systemd unit's with "
              "`SystemCallFilter=perf_event_open bpf`",
              call, privileges_.container.empty() ? "process" : "container")};
}

Fix FixFinder::for_policy() const {
  if (privileges_.locked_down)
    return {.advice = "boot without `lockdown=confidentiality`, which holds for root too"};
  return {.advice =
              "your privileges are enough, so a security module such as SELinux or AppArmor "
              "refuses; its log names the rule"};
}

Fix FixFinder::for_perf(PerfAccess access) const {
  if (privileges_.perf_call != SyscallAccess::kAllowed)
    return for_syscall(privileges_.perf_call, "perf_event_open", "CONFIG_PERF_EVENTS");
  // Debian and Ubuntu add levels above 2. Those demand CAP_SYS_ADMIN, which is too powerful to put
  // on a file.
  constexpr int kUsualLevel = 2;
  const int level = privileges_.has(Capability::kPerfmon) ? kUsualLevel : static_cast<int>(access);
  const int now = privileges_.paranoid.value_or(kUsualLevel);
  if (now <= level || privileges_.has(Capability::kSysAdmin) ||
      (privileges_.locked_down && access == PerfAccess::kKernelMode))
    return for_policy();

  Fix lower = by_sysctl(fmt::format("kernel.perf_event_paranoid={}", level));
  if (now <= kUsualLevel) return either(by_capabilities({Capability::kPerfmon}), lower);
  lower.advice += lower.advice.empty() ? "" : "; ";
  lower.advice += "above level 2, cap_perfmon is not enough: it needs root or cap_sys_admin";
  return lower;
}

Fix FixFinder::for_bpf() const {
  if (privileges_.bpf_call != SyscallAccess::kAllowed)
    return for_syscall(privileges_.bpf_call, "bpf", "CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
  if (privileges_.locked_down || privileges_.has(Capability::kSysAdmin) ||
      (privileges_.has(Capability::kBpf) && privileges_.has(Capability::kPerfmon)))
    return for_policy();
  return by_capabilities({Capability::kPerfmon, Capability::kBpf});
}

// /proc/kallsyms shows addresses to a caller with CAP_SYSLOG if kptr_restrict is at most 1, and to
// anyone if kptr_restrict is 0 and perf_event_paranoid is at most 1.
Fix FixFinder::for_kernel_symbols() const {
  const std::uint64_t restriction = privileges_.kptr_restrict.value_or(0);
  const Fix loosen = by_sysctl("kernel.kptr_restrict=1");
  if (privileges_.has(Capability::kSyslog)) return restriction > 1 ? loosen : for_policy();

  std::vector<std::string> settings;
  if (restriction > 0) settings.emplace_back("kernel.kptr_restrict=0");
  if (privileges_.paranoid > 1) settings.emplace_back("kernel.perf_event_paranoid=1");
  if (settings.empty()) return for_policy();
  Fix for_all = by_sysctl(join(settings, " "));
  Fix own = by_capabilities({Capability::kSyslog});
  if (restriction <= 1) return either(own, for_all);
  if (own.commands.empty() || loosen.commands.empty()) return for_all;
  own.commands.front() += " && " + loosen.commands.front();
  return either(own, for_all);
}

// Some kernels ignore options at the first mount of tracefs, so a remount sets them.
Fix FixFinder::for_tracefs(bool is_mounted) const {
  if (!privileges_.root_has(Capability::kSysAdmin))
    return {.advice =
                "have the host's /sys/kernel/tracing mounted here and readable to you, as "
                "`docker run -v /sys/kernel/tracing:/sys/kernel/tracing:ro` does for root"};
  std::vector<std::string> steps;
  if (!is_mounted) steps.push_back(as_root("mount -t tracefs tracefs /sys/kernel/tracing"));
  steps.push_back(as_root(
      fmt::format("mount -o remount,gid={},mode=750 /sys/kernel/tracing", privileges_.gid)));
  return {{join(steps, " && ")}, "your group can then also read what others trace"};
}

Fix FixFinder::for_descriptors(std::uint64_t needed) const {
  if (!privileges_.root_has(Capability::kSysResource))
    return {.advice = fmt::format("start this container or service with a higher limit, as "
                                  "`docker run --ulimit nofile={0}` or systemd's "
                                  "`LimitNOFILE={0}` does",
                                  needed)};
  return {{as_root(fmt::format("prlimit --pid $$ --nofile=:{}", needed))}};
}

Fix FixFinder::for_locked_memory(std::uint64_t bytes_per_cpu, std::size_t cpus,
                                 std::uint64_t hard_limit) const {
  constexpr std::uint64_t kKibibyte = 1024;
  Fix fix = by_capabilities({Capability::kIpcLock});
  if (hard_limit >= bytes_per_cpu * cpus)
    fix = either(fix, {{fmt::format("ulimit -S -l {}", bytes_per_cpu * cpus / kKibibyte)}});
  return either(fix,
                by_sysctl(fmt::format("kernel.perf_event_mlock_kb={}", bytes_per_cpu / kKibibyte)));
}

}  // namespace perftally
