// Turns the name of a symbol into the one that its programmer wrote.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

// C++ and Rust names lose their parameters and hashes, and all names their @VERSION.
std::string demangle(std::string_view symbol);

}  // namespace perftally
