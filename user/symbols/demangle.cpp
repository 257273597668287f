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
  const std::unique_ptr<char, void (*)(void*)> plain(cplus_demangle(name.c_str(), DMGL_AUTO), free);
  if (plain && *plain != '\0') name = plain.get();
  return name;
}

}  // namespace perftally
