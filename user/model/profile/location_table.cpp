#include "model/profile/location_table.h"

#include <fmt/core.h>

namespace perftally {
namespace {

std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

std::string_view Module::name() const {
  return file_name_of(path);
}

LocationTable LocationTable::copy() const {
  LocationTable code;
  code.modules_ = modules_;
  code.locations_ = locations_;
  code.location_ids_ = location_ids_;
  for (const Function& function : functions_) code.add_function(function);
  for (const std::string& source : sources_) code.add_source(source);
  return code;
}

ModuleId LocationTable::add_module(Module module) {
  modules_.push_back(std::move(module));
  return static_cast<ModuleId>(modules_.size() - 1);
}

FunctionId LocationTable::add_function(Function function) {
  const auto found = function_ids_.find({function.module, function.name});
  if (found != function_ids_.end()) return found->second;
  const auto id = static_cast<FunctionId>(functions_.size());
  const Function& kept = functions_.emplace_back(std::move(function));
  function_ids_.emplace(std::pair(kept.module, std::string_view(kept.name)), id);
  return id;
}

SourceId LocationTable::add_source(std::string_view path) {
  if (const auto found = source_ids_.find(path); found != source_ids_.end()) return found->second;
  const auto id = static_cast<SourceId>(sources_.size());
  source_ids_.emplace(sources_.emplace_back(path), id);
  return id;
}

LocationId LocationTable::add_location(ModuleId module, std::uint64_t offset) {
  const auto [found, is_new] =
      location_ids_.try_emplace({module, offset}, static_cast<LocationId>(locations_.size()));
  if (is_new) locations_.push_back({module, offset});
  return found->second;
}

LocationId LocationTable::append_location(Location location) {
  locations_.push_back(std::move(location));
  return static_cast<LocationId>(locations_.size() - 1);
}

// The name includes the offset only for a file. Other offsets mean nothing after the run, and
// kernel addresses must stay secret.
FunctionId LocationTable::add_unsymbolized(ModuleId module, std::uint64_t offset) {
  const Module& owner = (*this)[module];
  std::string name(owner.name());
  if (owner.kind == Module::Kind::kFile) name += fmt::format("+{:#x}", offset);
  return add_function({std::move(name), module, false});
}

std::string LocationTable::label_of(const Frame& frame) const {
  const std::string& name = (*this)[frame.function].name;
  if (frame.line == 0) return name;
  return fmt::format("{} ({}:{})", name, file_name_of((*this)[frame.source]), frame.line);
}

}  // namespace perftally
