// Holds a checked run's BPF maps against its records and read(), and saves the records for others.
#pragma once

#include "commands/check/verdict.h"
#include "engine/check/witness.h"
#include "session/replay/replay.h"

namespace perftally {

// `bpf` has rows by thread. The records are decoded as `report` would decode them.
Verdict cross_check(const Report& bpf, const Witness& witness);

// A perf.data file of the same samples, each with its own period and with no running totals. Every
// version of perf reads that alike. `with_weights` gives them that field even if no PMU filled it.
ScratchFile flatten(const ScratchFile& records, bool with_weights);

}  // namespace perftally
