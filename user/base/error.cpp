#include "base/error.h"

#include <fmt/core.h>

#include <system_error>

namespace perftally {

std::string describe_errno(int code) {
  return std::generic_category().message(code);
}

Error system_error(std::string_view action, int code, std::string hint) {
  return Error(fmt::format("{}: {}", action, describe_errno(code)), std::move(hint));
}

}  // namespace perftally
