// Reading the small files and folders of /sys and /proc, which may vanish at any time.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace perftally {

// The trimmed contents. Empty, with errno set, if the file cannot be read.
std::optional<std::string> read_text(const std::string& path);

// The same for a file of sysfs, which some kernels end with a NUL.
std::optional<std::string> read_attribute(const std::string& path);

// The sorted names in a folder; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace perftally
