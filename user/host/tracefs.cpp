#include "host/tracefs.h"

#include <fmt/core.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

Fd mount_detached() {
  const Fd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context ||
      syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return Fd(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

}  // namespace

Tracefs::Tracefs(const std::string& sysfs) {
  for (const char* mount : {"/kernel/tracing", "/kernel/debug/tracing"}) {
    events_ = sysfs + mount + "/events";
    if (access(events_.c_str(), R_OK | X_OK) == 0) return;
  }
  private_mount_ = mount_detached();
  if (!private_mount_)
    throw Error(fmt::format("cannot read the tracepoints in {}/kernel/tracing", sysfs),
                "run as root (CAP_SYS_ADMIN), or have tracefs mounted there and readable to you");
  events_ = fd_path(private_mount_.get()) + "/events";
}

std::string Tracefs::path_of(std::string_view name, std::string_view file) const {
  std::string path(name);
  std::ranges::replace(path, ':', '/');
  return fmt::format("{}/{}/{}", events_, path, file);
}

std::optional<std::uint64_t> Tracefs::id(std::string_view name) const {
  const auto text = read_text(path_of(name, "id"));
  if (!text && errno == EACCES)
    throw system_error(fmt::format("cannot read the id of {}", name), EACCES,
                       "run as root, or have the files of tracefs made readable to you");
  return parse_unsigned(text.value_or(""));
}

std::optional<std::uint64_t> Tracefs::id_ignoring_case(std::string_view name) const {
  if (const auto exact = id(name)) return exact;
  for (const std::string& system : list_directory(events_)) {
    if (!equals_ignore_case(system, name.substr(0, name.find(':')))) continue;
    for (const std::string& event : list_directory(fmt::format("{}/{}", events_, system)))
      if (const std::string other = fmt::format("{}:{}", system, event);
          equals_ignore_case(other, name))
        return id(other);
  }
  return std::nullopt;
}

// Parses lines such as "field:char prev_comm[16]; offset:8; size:16; signed:0;".
std::vector<std::string> Tracefs::fields(std::string_view name) const {
  const std::string format = read_text(path_of(name, "format")).value_or("");
  std::vector<std::string> fields;
  for (const std::string_view line : split(format, "\n")) {
    if (!line.starts_with("field:")) continue;
    std::string_view field = line.substr(0, line.find(';'));
    if (field.ends_with(']')) field = field.substr(0, field.rfind('['));
    field.remove_prefix(field.find_last_of(" *") + 1);
    if (!field.starts_with("common_")) fields.emplace_back(field);
  }
  return fields;
}

std::vector<std::string> Tracefs::names() const {
  std::vector<std::string> names;
  for (const std::string& system : list_directory(events_))
    for (const std::string& name : list_directory(fmt::format("{}/{}", events_, system)))
      if (name != "enable" && name != "filter") names.push_back(fmt::format("{}:{}", system, name));
  return names;
}

}  // namespace perftally
