// Turns the raw words of a PEBS record into the fields that the kernel would give a sample.
#pragma once

#include <linux/perf_event.h>

#include "perfdata/intel_pt/pebs_scanner.h"

namespace perftally {

// Returns the weight in the layout that `attr` asks for, or 0 if it asks for none.
std::uint64_t pebs_weight(const PebsItems& items, const perf_event_attr& attr);

// Returns the operation and the memory level, or 0 if the event has no data source.
std::uint64_t pebs_data_source(const PebsItems& items, const perf_event_attr& attr);

}  // namespace perftally
