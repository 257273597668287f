#include "perf/cpu_watch.h"

#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "host/cpus.h"
#include "perf/attr.h"

namespace perftally {
namespace {

Fd open_uevent_socket() {
  Fd socket_fd(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl from_kernel{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (bind(socket_fd.get(), reinterpret_cast<const sockaddr*>(&from_kernel), sizeof from_kernel) !=
      0)
    return {};
  return socket_fd;
}

bool is_intact(const Fd& leader) {
  // The number of events, the two times, and for each event its count and id.
  std::array<std::uint64_t, 7> words{};
  return read(leader.get(), words.data(), sizeof words) == sizeof words;
}

// An uncore PMU can migrate to any CPU, and code can be mapped on any CPU.
bool needs_every_cpu(const Plan& plan) {
  return !plan.uncore.empty() || plan.stacks.is_wanted();
}

}  // namespace

std::size_t CpuWatch::descriptors(const Plan& plan) {
  return 2 * (needs_every_cpu(plan) ? plan.online_cpus : plan.target.cpus).size() + 1;
}

CpuWatch::CpuWatch(const Plan& plan)
    : sysfs_(plan.sysfs),
      watched_{.named_cpus = needs_every_cpu(plan) ? CpuList() : plan.target.named_cpus,
               .skipped_cpus = plan.target.skipped_cpus},
      uevents_(open_uevent_socket()) {
  for (const Cpu cpu : plan.online_cpus)
    if (watched_.wants(cpu) && !open_sentinel(cpu) && !is_unsupported_errno(errno))
      throw open_error(dummy_event(), dummy_attr(), kAnyTask, cpu, errno);
}

bool CpuWatch::open_sentinel(Cpu cpu) {
  Fd leader = try_open(dummy_attr(), kAnyTask, cpu);
  if (!leader) return false;
  Fd member = try_open(make_attr(dummy_event(), {}, false), kAnyTask, cpu, leader.get());
  if (!member) return false;
  sentinels_[cpu] = {std::move(leader), std::move(member)};
  return true;
}

CpuWatch::Changes CpuWatch::look() {
  // The uevents serve only as a wake-up. They may be out of date, or lost to a full socket.
  while (uevents_ && (recv(uevents_.get(), nullptr, 0, 0) >= 0 || errno == ENOBUFS)) continue;

  Changes changes;
  for (const auto& [cpu, sentinel] : sentinels_)
    if (!is_intact(sentinel.leader)) changes.gone.push_back(cpu);
  for (const Cpu cpu : changes.gone) {
    forget(cpu);
    is_online(sysfs_, cpu);  // blocks until uncore events have migrated off the CPU
  }
  for (const Cpu cpu : online_cpus(sysfs_))
    if (watched_.wants(cpu) && !sentinels_.contains(cpu) && is_online(sysfs_, cpu) &&
        open_sentinel(cpu))
      changes.come.push_back(cpu);
  return changes;
}

}  // namespace perftally
