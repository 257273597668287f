// Keeps results that could not be written where the user wanted them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/writer.h"

namespace perftally {

// Writes a new file that only its owner can read, in the first temporary directory that has room.
// Its name ends as `wanted_path` does. Returns its path, or nothing if no directory took it.
std::optional<std::string> write_rescue_file(const std::string& wanted_path,
                                             const std::function<void(const Sink&)>& write);

}  // namespace perftally
