// Moves the histograms of a resting bank from the BPF maps into the ledger.
#pragma once

#include "loader/tally_program.h"
#include "model/ledger.h"

namespace perftally {

Thread to_thread(const pt_label& label);

void take_weights(TallyProgram& program, unsigned bank, Ledger& ledger);

}  // namespace perftally
