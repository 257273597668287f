#include "host/cpus.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

namespace perftally {

std::string sysfs_root() {
  const char* chosen = std::getenv("SYSFS_PATH");
  if (chosen == nullptr || *chosen == '\0') return "/sys";
  std::string root = chosen;
  if (list_directory(root + "/devices").empty() && list_directory(root + "/bus").empty())
    throw Error(fmt::format("SYSFS_PATH is '{}', which has no devices/ or bus/ to read", root),
                "name a copy of /sys, or unset it");
  return root;
}

bool is_own_sysfs(const std::string& sysfs) {
  struct statfs info {};
  return statfs(sysfs.c_str(), &info) == 0 && info.f_type == SYSFS_MAGIC;
}

CpuList online_cpus(const std::string& sysfs) {
  const std::string directory = sysfs + "/devices/system/cpu";
  if (const auto text = read_sysfs_attribute(directory + "/online")) return parse_cpu_list(*text);

  CpuList cpus;
  for (const std::string& name : list_directory(directory))
    if (const auto number = number_after(name, "cpu"); number && *number < kMaxCpus)
      if (const Cpu cpu{static_cast<int>(*number)}; is_online(sysfs, cpu)) cpus.push_back(cpu);
  std::ranges::sort(cpus);
  return cpus;
}

CpuList tickless_cpus(const std::string& sysfs) {
  const std::string text =
      read_sysfs_attribute(sysfs + "/devices/system/cpu/nohz_full").value_or("");
  // Some kernels print "(null)" for a mask that they never allocated.
  return parse_cpu_list(text == "(null)" ? "" : text);
}

CpuList isolated_cpus(const std::string& sysfs) {
  CpuList cpus = tickless_cpus(sysfs);
  for (const char* file : {"/devices/system/cpu/isolated", "/fs/cgroup/cpuset.cpus.isolated"})
    cpus = unite(cpus, parse_cpu_list(read_sysfs_attribute(sysfs + file).value_or("")));
  return cpus;
}

// A CPU that cannot go offline has no such file.
bool is_online(const std::string& sysfs, Cpu cpu) {
  return read_sysfs_attribute(fmt::format("{}/devices/system/cpu/cpu{}/online", sysfs, raw(cpu))) !=
         "0";
}

}  // namespace perftally
