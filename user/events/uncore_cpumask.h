// Applies -C to uncore events, which can be opened only on the CPUs of their PMU's cpumask.
#pragma once

#include "events/event.h"
#include "events/target.h"
#include "model/topology.h"

namespace perftally {

// Keeps in each cpumask only the CPUs that share a core, die or socket with a CPU the user named.
void narrow_uncore_cpumasks(Event& event, const Target& target, const Topology& topology);

}  // namespace perftally
