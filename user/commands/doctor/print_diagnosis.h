// Prints the checks of `doctor`, their remedies, and the engines that requests would get.
#pragma once

#include "commands/doctor/diagnosis.h"
#include "formats/writer.h"

namespace perftally {

void write_diagnosis_table(const Diagnosis& diagnosis, const Sink& sink);
// Members of an object, each after a comma.
void write_diagnosis_fields(const Diagnosis& diagnosis, const Sink& sink);

}  // namespace perftally
