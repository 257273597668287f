#include "base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "base/resource_limits.h"

namespace perftally {

std::string describe_errno(int code) {
  return std::generic_category().message(code);
}

Error system_error(std::string_view action, int code, std::string hint) {
  // When file descriptors run out, the caller's hint is about another cause and would mislead.
  if (hint.empty() || code == EMFILE) hint = resource_limit_hint(code);
  return Error(fmt::format("{}: {}", action, describe_errno(code)), std::move(hint));
}

}  // namespace perftally
