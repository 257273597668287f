// Where the formats send their output.
#pragma once

#include <functional>
#include <string_view>

namespace perftally {

// Receives the output piece by piece, so that no format holds all of it in memory.
using Sink = std::function<void(std::string_view)>;

}  // namespace perftally
