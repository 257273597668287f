// Saves results in a temporary directory when they cannot be written to the file of -o.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/writer.h"

namespace perftally {

// Writes a new file with the mode 0600 in the first of $TMPDIR, /tmp, /var/tmp and /dev/shm that
// has space. The new file's name ends with the file name of `intended_path`. Returns the new file's
// path, or nothing if writing failed in every directory.
std::optional<std::string> write_rescue_file(const std::string& intended_path,
                                             const std::function<void(const Sink&)>& write);

}  // namespace perftally
