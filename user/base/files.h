// Reads whole files: the small ones of /sys and /proc, which may vanish at any time, and the inputs
// that a user names.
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

// Returns the exact contents of a file or pipe, where "-" is standard input. Throws if it cannot be
// read, or is larger than `max_mib`. Errors call it `name`.
std::string read_input(const std::string& path, const std::string& name, std::size_t max_mib,
                       const std::string& too_large_hint);

}  // namespace perftally
