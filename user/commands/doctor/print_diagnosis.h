// Prints the checks of `doctor`, their fixes, and the engine that each common request would get.
#pragma once

#include "commands/doctor/diagnosis.h"
#include "formats/writer.h"

namespace perftally {

void write_diagnosis_table(const Diagnosis& diagnosis, const Sink& sink);
// Writes members of a JSON object, each preceded by a comma.
void write_diagnosis_fields(const Diagnosis& diagnosis, const Sink& sink);

}  // namespace perftally
