// Finds the separate file that has a binary's symbols and DWARF. It only looks on this machine.
#pragma once

#include <functional>

#include "symbols/elf/elf_file.h"

namespace perftally {

struct DebugSearch {
  static constexpr int kOurRoot = -1;
  // That of a container which is no longer held open.
  static constexpr int kClosedRoot = -2;

  // The user's, which come first.
  std::vector<std::string> folders;
  // The root folder of the binary's process.
  int root = kOurRoot;
  // Only beside the binary and in its container, which may go when the binary does.
  bool is_nearby_only = false;
};

// The first that belongs to the binary at `path` and is wanted.
std::optional<ElfFile> find_debug_file(const std::string& path, const ElfFacts& facts,
                                       const DebugSearch& search,
                                       const std::function<bool(const ElfFile&)>& is_wanted);

// FOLDER/.build-id/ab/cdef, to which an ending may be added.
std::string build_id_path(const std::string& folder, const std::string& build_id);
// Where perf keeps copies of the files of its recordings, or empty.
std::string perf_cache_folder();

// perf cuts an id down to 20 bytes, and its older versions fill a shorter one up with zeros.
bool is_recorded_id(std::string_view recorded, std::string_view actual);

}  // namespace perftally
