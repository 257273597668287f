#include "symbols/elf/demangle.h"

#include <cstring>

// Otherwise libiberty declares a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace perftally {
namespace {

// A mangled name can refer to its own parts, and so double its length with every few bytes.
constexpr std::size_t kMaxDemangledBytes = 1 << 16;

struct NameTooLong {};

// An exception is the only way to stop libiberty's demangler.
void add_piece(const char* piece, std::size_t size, void* name) {
  if (static_cast<std::string*>(name)->append(piece, size).size() > kMaxDemangledBytes)
    throw NameTooLong();
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@', 1)));
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  // libiberty's recursion limit refuses C++ names over 1,024 bytes, which templates often exceed.
  constexpr std::size_t kMaxMangledBytes = 4096;
  const bool is_safe = name.starts_with("_Z") && name.size() <= kMaxMangledBytes;
  const int options = DMGL_AUTO | (is_safe ? DMGL_NO_RECURSE_LIMIT : 0);
  try {
    // Rust's legacy names are also valid C++ names, so try Rust first.
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback})
      if (std::string plain;
          demangler(name.c_str(), options, add_piece, &plain) != 0 && !plain.empty())
        return plain;
  } catch (const NameTooLong&) {
    return name;
  }
  return name;
}

}  // namespace perftally
