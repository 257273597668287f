// Corrects libpfm4 4.13 where its names or codes differ from the vendors' lists, which perf
// follows. The differences are in data/spellings.csv and data/errata.csv.
//
// A test compares every name that both libpfm4 and perf know with perf 6.12's tables, for each
// Intel generation. Two things that perf's tables lack are kept: the ninth bit of some QPI and PCU
// events, and a cache slice's default filter.
#pragma once

#include <string>
#include <vector>

#include "events/catalog/pfm.h"

namespace perftally {

// Returns libpfm4's name for the event that perf calls `name`, if they differ on some processor.
std::optional<std::string> libpfm_spelling(std::string_view name);
// The reverse of libpfm_spelling(). Not all of the returned names exist on every processor.
std::vector<std::string> perf_spellings(std::string_view name);

// Replaces a code that is known to be wrong. Throws if the correct one is not known.
void apply_pfm_errata(const PfmTable& table, PfmCode& code);

}  // namespace perftally
