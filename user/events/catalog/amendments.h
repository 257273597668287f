// Where libpfm's tables differ from the vendor's own lists, which perf follows.
#pragma once

#include <string>
#include <vector>

#include "events/catalog/pfm.h"

namespace perftally {

// libpfm's spelling of an event that perf calls `name`, if they differ on some processors.
std::optional<std::string> libpfm_spelling(std::string_view name);
// The other way. There may be several, of which not all exist.
std::vector<std::string> perf_spellings(std::string_view name);

// Replaces a code that is known to be wrong. Throws if the right one is not known.
void correct_code(const PfmTable& table, PfmCode& code);

}  // namespace perftally
