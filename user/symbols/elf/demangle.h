// Demangles C++ and Rust symbols.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

// The result has no parameter list, no Rust hash and no @VERSION suffix.
std::string demangle(std::string_view symbol);

}  // namespace perftally
