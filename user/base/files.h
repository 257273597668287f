// Reads the small files and directories of /sys and /proc, which may vanish at any time.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace perftally {

// Returns the trimmed contents. Empty, with errno set, if the file cannot be read.
std::optional<std::string> read_text(const std::string& path);

// Like read_text(), but stops at a NUL, with which some kernels end a sysfs file.
std::optional<std::string> read_sysfs_attribute(const std::string& path);

// Returns the sorted names in a directory, without hidden ones. Empty if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);

}  // namespace perftally
