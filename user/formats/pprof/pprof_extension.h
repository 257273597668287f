// What profile.proto has no place for, as lists of varints: the run, and the cells of a sample.
#pragma once

#include <functional>

#include "formats/pprof/pprof_message.h"
#include "model/report.h"

namespace perftally::pprof {

// Gives a text's index in the table of strings.
using Intern = std::function<std::uint64_t(std::string_view)>;

// The oldest that can hold the report, so that most files open whole in older releases too.
std::uint64_t version_for(const Report& report);

std::string save_run(const Report& report, const Intern& intern);
// The cells have one row and one stack.
std::string save_cells(std::span<const StackCell> cells, const Profile& profile);

// Gives the report all but its profile, and sets `has_callers`. Only vet() checks the numbers.
Report load_run(Message& message, Profile& profile);
void load_cells(Message& message, std::string_view saved, StackId stack, Profile& profile);

// Throws Malformed unless what was loaded keeps the rules of Report and Profile. Sorts the cells,
// and works out what is unattributed.
void vet(Report& report, Profile& profile);

}  // namespace perftally::pprof
