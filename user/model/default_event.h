// Chooses the event that a format sorts by or draws when the user names none.
#pragma once

#include "model/report.h"

namespace perftally {

// The index of the first event that counted anything, or else of the first that was opened.
std::size_t first_nonzero_event(const Report& report);

// The index of the first event with samples, or else first_nonzero_event(). In a comparison of two
// runs, the result is the index of the old run's event, and an event with samples in both runs is
// preferred.
std::size_t first_sampled_event(const Report& report);

}  // namespace perftally
