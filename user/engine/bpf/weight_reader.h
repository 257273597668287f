// Moves the weight histograms of the inactive bank from the BPF maps into the ledger, for
// MapReader.
#pragma once

#include "engine/bpf/label_reader.h"
#include "model/ledger.h"

namespace perftally {

void take_weights(TallyProgram& program, unsigned bank, LabelReader& labels, Ledger& ledger);

}  // namespace perftally
