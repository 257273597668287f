#include "model/event_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace perftally {
namespace {

// Other terms say what is counted: cpu/event=1/ is not cpu/event=2/.
bool is_sampling_term(std::string_view term) {
  constexpr std::array<std::string_view, 8> kTerms{"period",    "freq", "call-graph", "stack-size",
                                                   "max-stack", "time", "inherit",    "no-inherit"};
  return std::ranges::find(kTerms, term.substr(0, term.find('='))) != kTerms.end();
}

}  // namespace

std::string EventName::comparable_name() const {
  if (!is_kernel_only) return base;
  return base + (base.ends_with('/') ? "k" : ":k");
}

EventName parse_event_name(std::string_view name) {
  EventName parsed;
  const std::size_t mark = name.find_last_of(":/");
  if (mark != name.npos && name.find_first_not_of(kModifierLetters, mark + 1) == name.npos) {
    const bool has_user = name.find('u', mark) != name.npos;
    const bool has_kernel = name.find('k', mark) != name.npos;
    parsed.is_user_only = has_user && !has_kernel;
    parsed.is_kernel_only = has_kernel && !has_user;
    name = name.substr(0, name[mark] == '/' ? mark + 1 : mark);
  }
  const std::size_t slash = name.ends_with('/') ? name.find('/') : name.size();
  std::vector<std::string> terms;
  for (const std::string_view term : split(name.substr(slash), "/,"))
    if (!is_sampling_term(term)) terms.emplace_back(term);
  parsed.base = name.substr(0, slash);
  if (!terms.empty()) parsed.base += fmt::format("/{}/", join(terms, ","));
  return parsed;
}

}  // namespace perftally
