// The kernel's tracepoints and their ids.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Tracefs {
 public:
  // Where tracefs is not mounted, this makes a mount that no one else sees and that ends with the
  // object. Throws if the caller has no way in.
  explicit Tracefs(const std::string& sysfs);

  // For "sched:sched_switch".
  std::optional<std::uint64_t> id(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  Fd private_mount_;
  std::string events_;
};

}  // namespace perftally
