// Reads the names, ids and fields of the kernel's tracepoints from tracefs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Tracefs {
 public:
  // If tracefs is not mounted, this makes a detached mount that no other process sees and that ends
  // with the object. Throws if the caller can do neither.
  explicit Tracefs(const std::string& sysfs);

  // `name` has the form "sched:sched_switch".
  std::optional<std::uint64_t> id(std::string_view name) const;
  std::optional<std::uint64_t> id_ignoring_case(std::string_view name) const;
  std::vector<std::string> names() const;
  // Returns the fields that a filter can test, without the common_* ones.
  std::vector<std::string> fields(std::string_view name) const;
  // If this is false, the tracepoints are the running kernel's, whichever sysfs tree was named.
  bool is_in_sysfs() const { return !private_mount_; }

 private:
  std::string path_of(std::string_view name, std::string_view file) const;

  Fd private_mount_;
  std::string events_;
};

}  // namespace perftally
