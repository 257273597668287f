// Prints what a run would open, for --dry-run.
#pragma once

#include <span>

#include "events/planned_open.h"
#include "formats/writer.h"

namespace perftally {

void write_dry_run(std::string_view engine, std::span<const PlannedOpen> opens, Format format,
                   const Sink& sink);

}  // namespace perftally
