#include "commands/compare/describe_host.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"

namespace perftally {

std::string describe_host() {
  std::string model;
  const std::string text = read_text("/proc/cpuinfo").value_or("");
  // Arm has "CPU part" but no "model name".
  for (const std::string_view line : split(text, "\n"))
    if (model.empty() && (line.starts_with("model name") || line.starts_with("CPU part")))
      model = fmt::format("{}, ", trim(line.substr(line.find(':') + 1)));
  utsname system{};
  uname(&system);
  return fmt::format("{}{}, {} {} {}", model,
                     count_of(static_cast<std::uint64_t>(sysconf(_SC_NPROCESSORS_ONLN)), "CPU"),
                     system.sysname, system.release, system.machine);
}

}  // namespace perftally
