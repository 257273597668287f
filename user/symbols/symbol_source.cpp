#include "symbols/symbol_source.h"

namespace perftally {

ModuleId LocationTableBuilder::shared_module(const Module& module, const std::string& version) {
  const auto [found, is_new] = modules_.try_emplace({module.path, module.build_id, version});
  if (!is_new) return found->second;
  if (name_memory != nullptr) name_memory->add(2 * module.path.size());
  found->second = code.add_module(module);
  return found->second;
}

Location LocationTableBuilder::location(ModuleId module, std::uint64_t offset, std::string name) {
  // Most locations have the same function as the previous one, which then takes no more memory.
  if (!name.empty() && name_memory != nullptr && (module != last_module_ || name != last_name_)) {
    if (name_memory->try_add(name.size()))
      std::tie(last_module_, last_name_) = std::tie(module, name);
    else
      name.clear();
  }
  const FunctionId function = name.empty() ? code.add_unsymbolized(module, offset)
                                           : code.add_function({std::move(name), module});
  return {module, offset, {Frame{function}}};
}

}  // namespace perftally
