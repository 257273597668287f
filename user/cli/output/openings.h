// Prints what a run would open, for --dry-run.
#pragma once

#include <span>

#include "events/opening.h"
#include "formats/writer.h"

namespace perftally {

void write_openings(std::string_view engine, std::span<const Opening> openings, Format format,
                    const Sink& sink);

}  // namespace perftally
