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
  std::optional<std::uint64_t> id_in_any_case(std::string_view name) const;
  std::vector<std::string> names() const;
  // What a filter can test, without the fields that all tracepoints have.
  std::vector<std::string> fields(std::string_view name) const;
  // Otherwise these are the running kernel's, whatever tree was named.
  bool is_in_sysfs() const { return !private_mount_; }

 private:
  std::string path_of(std::string_view name, std::string_view file) const;

  Fd private_mount_;
  std::string events_;
};

}  // namespace perftally
