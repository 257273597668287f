// Warns that -p leaves out the children which its processes have started already.
#pragma once

#include "base/messages.h"
#include "events/target.h"

namespace perftally {

void warn_of_existing_children(const Target& target, const Messages& messages);

}  // namespace perftally
