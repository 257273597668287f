#include "symbols/demangle.h"

#include <cstdlib>
#include <cstring>
#include <memory>

// Otherwise libiberty declares a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace perftally {

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@', 1)));
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  // libiberty's guard for the stack refuses C++ names beyond 1,024 bytes, which templates pass.
  constexpr std::size_t kLongestSafeName = 4096;
  const bool is_safe = name.starts_with("_Z") && name.size() <= kLongestSafeName;
  const int options = DMGL_AUTO | (is_safe ? DMGL_NO_RECURSE_LIMIT : 0);
  const std::unique_ptr<char, void (*)(void*)> plain(cplus_demangle(name.c_str(), options), free);
  if (plain && *plain != '\0') name = plain.get();
  return name;
}

}  // namespace perftally
