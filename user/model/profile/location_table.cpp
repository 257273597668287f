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

ModuleId LocationTable::add_module(Module module) {
  entries_->modules.push_back(std::move(module));
  return static_cast<ModuleId>(entries_->modules.size() - 1);
}

FunctionId LocationTable::add_function(Function function) {
  const auto found = entries_->function_ids.find({function.module, function.name});
  if (found != entries_->function_ids.end()) return found->second;
  const auto id = static_cast<FunctionId>(entries_->functions.size());
  const Function& kept = entries_->functions.emplace_back(std::move(function));
  entries_->function_ids.emplace(std::pair(kept.module, std::string_view(kept.name)), id);
  return id;
}

SourceId LocationTable::add_source(std::string_view path) {
  if (const auto found = entries_->source_ids.find(path); found != entries_->source_ids.end())
    return found->second;
  const auto id = static_cast<SourceId>(entries_->sources.size());
  entries_->source_ids.emplace(entries_->sources.emplace_back(path), id);
  return id;
}

LocationId LocationTable::add_location(ModuleId module, std::uint64_t offset) {
  const auto [found, is_new] = entries_->location_ids.try_emplace(
      {module, offset}, static_cast<LocationId>(entries_->locations.size()));
  if (is_new) entries_->locations.push_back({module, offset});
  return found->second;
}

LocationId LocationTable::append_location(Location location) {
  entries_->locations.push_back(std::move(location));
  return static_cast<LocationId>(entries_->locations.size() - 1);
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
