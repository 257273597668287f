// Prints what `doctor` found.
#pragma once

#include <optional>

#include "model/diagnosis.h"
#include "model/machine.h"
#include "output/writer.h"

namespace perftally {

// A copy of sysfs has no diagnosis.
void write_machine_table(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                         const Sink& sink);
void write_machine_json(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                        const Sink& sink);

}  // namespace perftally
