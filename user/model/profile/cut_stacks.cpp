#include "model/profile/cut_stacks.h"

#include <algorithm>
#include <array>

namespace perftally {
namespace {

constexpr std::uint64_t kFewestCut = 20;
constexpr unsigned kLeastPercent = 20;
constexpr std::size_t kBinariesNamed = 3;
// A stack this deep was cut by the kernel's limit of 127 frames, not by a missing frame pointer.
constexpr std::uint32_t kDeepStack = 100;

bool begins_threads(std::string_view name) {
  constexpr std::array<std::string_view, 13> kEntries{"main",
                                                      "_start",
                                                      "__libc_start_main",
                                                      "__libc_start_call_main",
                                                      "start_thread",
                                                      "clone",
                                                      "clone3",
                                                      "__clone",
                                                      "__clone3",
                                                      "thread_start",
                                                      "_dl_start",
                                                      "_dl_start_user",
                                                      "runtime.goexit"};
  // Go's assembly functions end in .abi0.
  if (name.ends_with(".abi0")) name.remove_suffix(5);
  return std::find(kEntries.begin(), kEntries.end(), name) != kEntries.end();
}

bool is_c_library(const Module& module) {
  constexpr std::array<std::string_view, 4> kPrefixes{"libc.", "libc-", "libpthread", "ld-musl"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](std::string_view prefix) { return module.name().starts_with(prefix); });
}

// Describes the outer end of a stack.
struct Root {
  // The outermost frame in user code.
  const Function* outermost = nullptr;
  std::uint32_t depth = 0;
  bool is_whole = false;
  // The stack ends in a C library function without a symbol. That may be a thread's entry point, or
  // a function such as qsort that calls back.
  bool may_be_whole = false;
};

// Extends `root` by one frame. The C library calls main and each thread's function from a function
// that it does not export.
Root with_callee(Root root, const Function& callee, const Code& code) {
  const Module& module = code[callee.module];
  if (module.kind == Module::Kind::kKernel || module.kind == Module::Kind::kUnknown) return root;
  root.is_whole |= begins_threads(callee.name) || ++root.depth >= kDeepStack;
  if (root.outermost == nullptr)
    root.outermost = &callee;
  else if (root.depth == 2 && !root.outermost->has_symbol)
    root.may_be_whole = is_c_library(code[root.outermost->module]) && !is_c_library(module);
  return root;
}

// Maps each innermost function to the outermost function of most of its truncated stacks. Stacks of
// a single frame get a lower weight, but enough that one stray caller does not decide.
std::map<const Function*, const Function*> usual_ends(const Profile& profile,
                                                      const std::vector<Root>& roots) {
  constexpr std::uint64_t kWeightOfCallers = 10;
  const Code& code = profile.code;
  std::map<const Function*, std::map<const Function*, std::uint64_t>> samples;
  for (const StackCell& cell : profile.cells) {
    const Root& root = roots[raw(cell.key.stack)];
    if (root.depth == 1) samples[root.outermost][root.outermost] += cell.samples;
    if (root.depth <= 1 || root.is_whole) continue;
    const Function& innermost =
        code[code[profile.stacks[cell.key.stack].location].frames.back().function];
    samples[&innermost][root.outermost] += kWeightOfCallers * cell.samples;
  }
  std::map<const Function*, const Function*> ends;
  for (const auto& [innermost, by_end] : samples)
    ends[innermost] =
        std::max_element(by_end.begin(), by_end.end(), [](const auto& a, const auto& b) {
          return a.second < b.second;
        })->first;
  return ends;
}

}  // namespace

std::optional<CutStacks> find_cut_stacks(const Profile& profile) {
  const Code& code = profile.code;
  std::vector<Root> roots(profile.stacks.size());
  for (std::uint32_t id = 1; id < roots.size(); ++id) {
    const StackTree::Node& node = profile.stacks[StackId{id}];
    roots[id] = with_callee(roots[raw(node.caller)],
                            code[code[node.location].frames.back().function], code);
  }

  // A sample in a function's prologue or epilogue misses its caller even with frame pointers. So a
  // stack of a single frame is blamed on the function in which most of that frame's other stacks
  // end.
  const auto ends_in = usual_ends(profile, roots);

  std::uint64_t all = 0;
  std::uint64_t cut = 0;
  std::map<std::string_view, std::uint64_t> cut_in;
  for (const StackCell& cell : profile.cells) {
    const Root& root = roots[raw(cell.key.stack)];
    if (root.outermost == nullptr) continue;
    all += cell.samples;
    if (root.is_whole || root.may_be_whole) continue;
    cut += cell.samples;
    const auto other = root.depth == 1 ? ends_in.find(root.outermost) : ends_in.end();
    const Function* blamed = other == ends_in.end() ? root.outermost : other->second;
    cut_in[code[blamed->module].name()] += cell.samples;
  }
  if (!profile.has_callers || cut < kFewestCut || cut < all / 100 * kLeastPercent)
    return std::nullopt;

  std::vector<std::pair<std::string_view, std::uint64_t>> ranked(cut_in.begin(), cut_in.end());
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  CutStacks found{static_cast<unsigned>(100 * static_cast<double>(cut) / static_cast<double>(all))};
  for (const auto& [name, samples] : ranked)
    if (found.binaries.empty() || (found.binaries.size() < kBinariesNamed && samples >= cut / 20))
      found.binaries.emplace_back(name);
  return found.percent >= kLeastPercent ? std::optional(found) : std::nullopt;
}

}  // namespace perftally
