// Keeps other users from leading perftally, which may read anything, to files that they may not.
#pragma once

#include "symbols/files/regular_file.h"

namespace perftally {

// Whether that user is root, or the one who runs perftally.
bool is_trusted_user(std::uint32_t user);

// Whether anyone may read the file, and enter each folder from `root` down to it. -1 is our root.
bool is_public(int fd, int root = -1);

// As open_regular(), but empty if a link of another user leads to a private file that is not
// theirs.
Fd open_unless_misled(const std::string& path);

}  // namespace perftally
