// Chooses the event that a format goes by when the user names none.
#pragma once

#include "model/report.h"

namespace perftally {

// The index of the first event that counted anything, or else of the first that was opened.
std::size_t first_nonzero_event(const Report& report);

// The index of the first event with samples, or else as above. In a comparison it is the old run's
// index of an event, and one that has samples in both runs comes first.
std::size_t first_sampled_event(const Report& report);

}  // namespace perftally
