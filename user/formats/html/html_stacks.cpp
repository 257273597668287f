#include "formats/html/html_stacks.h"

#include <fmt/core.h>

#include <array>

#include "model/profile/stack_lines.h"

namespace perftally {

// The first module, function and frame stand for what no sample covers.
PageStacks::PageStacks(const Profile& profile)
    : profile_(profile),
      node_of_(profile.stacks.size()),
      frames_of_(profile.code.locations().size()) {
  modules_.add(R"({"kind":"unattributed","name":"","path":""})");
  functions_.add(fmt::format("[{},0,1]", page_text(kUnattributedFrame)));
  frames_.add("[0]");
}

std::uint32_t PageStacks::module_of(ModuleId id) {
  constexpr std::array<std::string_view, 4> kKinds{"user", "kernel", "jit", "unnamed"};
  const Module& module = profile_.code[id];
  const auto [found, is_new] =
      module_ids_.try_emplace({module.kind, module.path, module.build_id}, modules_.size());
  if (is_new)
    modules_.add(fmt::format(R"({{"kind":"{}","name":{},"path":{}}})", kKinds[raw(module.kind)],
                             page_text(module.name()), page_text(module.path)));
  return found->second;
}

std::uint32_t PageStacks::function_of(FunctionId id) {
  const Function& function = profile_.code[id];
  const std::uint32_t module = module_of(function.module);
  const auto [found, is_new] =
      function_ids_.try_emplace({module, function.name}, functions_.size());
  if (is_new)
    functions_.add(
        fmt::format("[{},{},{:d}]", page_text(function.name), module, function.has_symbol));
  return found->second;
}

const std::vector<std::uint32_t>& PageStacks::frames_of(LocationId id) {
  std::vector<std::uint32_t>& frames = frames_of_[raw(id)];
  if (!frames.empty()) return frames;
  for (const Frame& frame : profile_.code[id].frames) {
    const std::uint32_t function = function_of(frame.function);
    const std::string label = frame.line == 0 ? "" : profile_.code.label_of(frame);
    const auto [found, is_new] = frame_ids_.try_emplace({function, label}, frames_.size());
    if (is_new)
      frames_.add(fmt::format("[{}{}]", function, label.empty() ? "" : "," + page_text(label)));
    frames.insert(frames.begin(), found->second);
  }
  return frames;
}

std::uint32_t PageStacks::node_of(StackId stack) {
  std::vector<StackId> unseen;
  for (; stack != kEmptyStack && node_of_[raw(stack)] == kEmptyStack;
       stack = profile_.stacks[stack].caller)
    unseen.push_back(stack);

  StackId node = node_of_[raw(stack)];
  for (; !unseen.empty(); unseen.pop_back()) {
    for (const std::uint32_t frame : frames_of(profile_.stacks[unseen.back()].location))
      node = nodes_.add(node, LocationId{frame});
    node_of_[raw(unseen.back())] = node;
  }
  return raw(node);
}

std::string PageStacks::json_members() const {
  PageList up;
  PageList frames;
  up.add_count(0);
  frames.add_count(0);
  for (std::uint32_t index = 1; index < nodes_.size(); ++index) {
    const StackTree::Node& node = nodes_[StackId{index}];
    up.add_count(index - raw(node.caller));
    frames.add_count(raw(node.location));
  }
  return fmt::format(R"("modules":{},"functions":{},"frames":{},"nodes":{{"up":{},"frame":{}}})",
                     modules_.json(), functions_.json(), frames_.json(), up.json(), frames.json());
}

}  // namespace perftally
