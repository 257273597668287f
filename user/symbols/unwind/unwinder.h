// Finds the callers in a copy of a thread's registers and stack.
#pragma once

#include <functional>

#include "symbols/process/processes.h"

namespace perftally {

// Appends the address of each frame, innermost first; a caller's is that of the last byte of its
// call. Appends none without the instruction pointer. `architecture` is as uname gives it, and
// empty for this machine's. `jit_map` is called only for a stack with JIT code.
void unwind(const UserState& state, const AddressSpace& space, std::string_view architecture,
            const std::function<JitMap&()>& jit_map, std::vector<std::uint64_t>& addresses);

}  // namespace perftally
