// What code can come from: a file, the kernel, or a process's JIT compiler.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "model/profile/code.h"
#include "symbols/memory_budget.h"

namespace perftally {

// A Code that is being made.
class CodeDraft {
 public:
  Code code;
  // How many locations each file has that could not be read.
  std::map<std::string, std::size_t> missing_files;
  // If set, a function that finds no room there has no name.
  Reservation* name_memory = nullptr;

  // Modules are one if their paths, build ids and versions are.
  ModuleId shared_module(const Module& module, const std::string& version = {});
  // A location with one frame, which has no symbol if `name` is empty.
  Location location(ModuleId module, std::uint64_t offset, std::string name);

 private:
  std::map<std::tuple<std::string, std::string, std::string>, ModuleId> modules_;
  ModuleId last_module_{};
  std::string last_name_;
};

class Origin : public std::enable_shared_from_this<Origin> {
 public:
  Origin() = default;
  Origin(const Origin&) = delete;
  Origin& operator=(const Origin&) = delete;
  virtual ~Origin() = default;

  // A location for each of the offsets, which rise. In the kernel, they are addresses.
  virtual std::vector<Location> name(std::span<const std::uint64_t> offsets, CodeDraft& draft) = 0;
};

}  // namespace perftally
