// Prints the result of `check` as a table, JSON or CSV.
#pragma once

#include "commands/check/check_result.h"
#include "formats/writer.h"

namespace perftally {

// The table shows only the top rows of each event, and the first findings of each kind.
void write_check_result(const CheckResult& result, const OutputOptions& options, const Sink& sink);

}  // namespace perftally
