// Ownership and symlink checks. perftally often runs as root, and other users must not trick it
// into showing files that they cannot read.
#pragma once

#include "symbols/files/regular_file.h"

namespace perftally {

// Returns whether the user is root, or the one who runs perftally.
bool is_trusted_user(std::uint32_t user);

// Returns whether anyone may read the file and enter each directory from `root` down to it. `root`
// is a directory's file descriptor, or -1 for our own root directory.
bool is_world_readable(int fd, int root = -1);

// Works like open_regular(), but fails if another user's symlink leads to a private file which that
// user does not own.
Fd open_checked(const std::string& path);

}  // namespace perftally
