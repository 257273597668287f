#include "symbols/origin.h"

namespace perftally {

ModuleId CodeDraft::shared_module(const Module& module, const std::string& version) {
  const auto [found, is_new] = modules_.try_emplace({module.path, module.build_id, version});
  if (is_new) found->second = code.add_module(module);
  return found->second;
}

Location CodeDraft::location(ModuleId module, std::uint64_t offset, std::string name) {
  const FunctionId function = name.empty() ? code.add_nameless(module, offset)
                                           : code.add_function({std::move(name), module});
  return {module, offset, {Frame{function}}};
}

}  // namespace perftally
