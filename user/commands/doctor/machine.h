// Prints what `doctor` found.
#pragma once

#include <optional>

#include "commands/doctor/diagnosis.h"
#include "formats/writer.h"
#include "host/machine.h"

namespace perftally {

// A copy of sysfs has no diagnosis.
void write_machine_table(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                         const Sink& sink);
void write_machine_json(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                        const Sink& sink);

}  // namespace perftally
