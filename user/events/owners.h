// Finds the CPUs through which uncore boxes count for the CPUs that a user names.
#pragma once

#include "events/event.h"
#include "events/target.h"
#include "model/topology.h"

namespace perftally {

// Takes out of each box's cpumask the CPUs that serve none of those named.
void narrow_boxes(Event& event, const Target& target, const Topology& topology);

}  // namespace perftally
