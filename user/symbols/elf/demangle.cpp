#include "symbols/elf/demangle.h"

#include <cstring>
#include <optional>

// Otherwise libiberty declares a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace perftally {
namespace {

// A mangled name can refer to its own parts, and so double its length with every few bytes.
constexpr std::size_t kLongestPlainName = 1 << 16;

struct EndlessName {};

// An exception is the only way to stop libiberty's demangler.
void add_piece(const char* piece, std::size_t size, void* name) {
  if (static_cast<std::string*>(name)->append(piece, size).size() > kLongestPlainName)
    throw EndlessName();
}

std::optional<std::string> plain_name(const std::string& mangled, int options) {
  try {
    // Rust's legacy names are also valid C++ names, so try Rust first.
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback})
      if (std::string name;
          demangler(mangled.c_str(), options, add_piece, &name) != 0 && !name.empty())
        return name;
  } catch (const EndlessName&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@', 1)));
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  // libiberty's recursion limit refuses C++ names over 1,024 bytes, which templates often exceed.
  constexpr std::size_t kLongestSafeName = 4096;
  const bool is_safe = name.starts_with("_Z") && name.size() <= kLongestSafeName;
  const int options = DMGL_AUTO | (is_safe ? DMGL_NO_RECURSE_LIMIT : 0);
  return plain_name(name, options).value_or(name);
}

}  // namespace perftally
