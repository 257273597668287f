// Prints what `check` found.
#pragma once

#include "commands/check/verdict.h"
#include "formats/writer.h"

namespace perftally {

// A table shows the top rows of each event, and as many findings of each kind.
void write_verdict(const Verdict& verdict, const OutputOptions& options, const Sink& sink);

}  // namespace perftally
