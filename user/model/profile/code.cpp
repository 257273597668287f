#include "model/profile/code.h"

#include <fmt/core.h>

namespace perftally {
namespace {

std::string_view last_part(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

std::string_view Module::name() const {
  return last_part(path);
}

Code Code::copy() const {
  Code code;
  code.modules_ = modules_;
  code.locations_ = locations_;
  code.location_ids_ = location_ids_;
  for (const Function& function : functions_) code.add_function(function);
  for (const std::string& source : sources_) code.add_source(source);
  return code;
}

ModuleId Code::add_module(Module module) {
  modules_.push_back(std::move(module));
  return static_cast<ModuleId>(modules_.size() - 1);
}

FunctionId Code::add_function(Function function) {
  const auto found = function_ids_.find({function.module, function.name});
  if (found != function_ids_.end()) return found->second;
  const auto id = static_cast<FunctionId>(functions_.size());
  const Function& kept = functions_.emplace_back(std::move(function));
  function_ids_.emplace(std::pair(kept.module, std::string_view(kept.name)), id);
  return id;
}

SourceId Code::add_source(std::string_view path) {
  if (const auto found = source_ids_.find(path); found != source_ids_.end()) return found->second;
  const auto id = static_cast<SourceId>(sources_.size());
  source_ids_.emplace(sources_.emplace_back(path), id);
  return id;
}

LocationId Code::add_location(ModuleId module, std::uint64_t offset) {
  const auto [found, is_new] =
      location_ids_.try_emplace({module, offset}, static_cast<LocationId>(locations_.size()));
  if (is_new) locations_.push_back({module, offset});
  return found->second;
}

LocationId Code::add_named_location(Location location) {
  locations_.push_back(std::move(location));
  return static_cast<LocationId>(locations_.size() - 1);
}

// The name includes the offset only for a file. Other offsets mean nothing after the run, and
// kernel addresses must stay secret.
FunctionId Code::add_nameless(ModuleId module, std::uint64_t offset) {
  const Module& owner = (*this)[module];
  std::string name(owner.name());
  if (owner.kind == Module::Kind::kFile) name += fmt::format("+{:#x}", offset);
  return add_function({std::move(name), module, false});
}

std::string Code::label_of(const Frame& frame) const {
  const std::string& name = (*this)[frame.function].name;
  if (frame.line == 0) return name;
  return fmt::format("{} ({}:{})", name, last_part((*this)[frame.source]), frame.line);
}

}  // namespace perftally
