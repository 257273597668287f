// perftally's extension of profile.proto. It stores what the standard fields cannot, as lists of
// varints: the report (the "run"), and each sample's unscaled counts (its "cells"). With these,
// `report` restores a run exactly.
#pragma once

#include <functional>

#include "formats/pprof/pprof_message.h"
#include "model/report.h"

namespace perftally::pprof {

// Returns a text's index in the string table.
using Intern = std::function<std::uint64_t(std::string_view)>;

// Returns the oldest format version that can hold the report, so that older releases read most
// files in full.
std::uint64_t version_for(const Report& report);

std::string save_run(const Report& report, const Intern& intern);
// All the cells must have the same row and stack.
std::string save_cells(std::span<const StackCell> cells, const Profile& profile);

// Loads everything but the profile, and sets `has_callers`. The numbers are not checked until
// validate_report().
Report load_run(Message& message, Profile& profile);
void load_cells(Message& message, std::string_view saved, StackId stack, Profile& profile);

// Throws Malformed unless the loaded data keeps the invariants of Report and Profile. Also sorts
// the cells, and computes what is unattributed.
void validate_report(Report& report, Profile& profile);

}  // namespace perftally::pprof
