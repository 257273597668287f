// The PMUs that sysfs describes: their types, fields and named events.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/cpus.h"

namespace perftally {

// Where a term's value goes: the bits of `mask`, lowest first, in config, config1 or config2.
struct PmuField {
  std::size_t word = 0;
  std::uint64_t mask = 0;
};

struct PmuAlias {
  std::string terms;
  std::string unit;
  double scale = 1;
};

// Names are matched in any letter case.
class Pmu {
 public:
  static std::vector<std::string> names(const std::string& sysfs);
  static std::optional<Pmu> find(const std::string& sysfs, std::string_view name);

  const std::string& name() const { return name_; }
  std::uint32_t type() const { return type_; }
  // Set for a PMU that counts for a whole package or die, and so for no task.
  std::optional<CpuList> cpumask() const;

  std::vector<std::string> field_names() const;
  std::optional<PmuField> field(std::string_view name) const;
  std::vector<std::string> alias_names() const;
  std::optional<PmuAlias> alias(std::string_view name) const;

 private:
  Pmu(std::string name, std::string folder, std::uint32_t type)
      : name_(std::move(name)), folder_(std::move(folder)), type_(type) {}

  std::string name_;
  std::string folder_;
  std::uint32_t type_;
};

// "config", "config1" or "config2" as 0, 1 or 2.
std::optional<std::size_t> config_word(std::string_view name);

}  // namespace perftally
