// Prints what `doctor` found.
#pragma once

#include "model/machine.h"
#include "output/writer.h"

namespace perftally {

void write_machine_table(const Machine& machine, const Sink& sink);
void write_machine_json(const Machine& machine, const Sink& sink);

}  // namespace perftally
