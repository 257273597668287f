// Unwinds a copy of a thread's registers and stack, for --call-graph dwarf.
//
// It follows .eh_frame and .debug_frame, and the frame pointer where code has neither. It handles
// 64-bit processes on x86-64 and arm64. A 32-bit process gets only the sampled address.
#pragma once

#include <functional>

#include "symbols/process/process_table.h"

namespace perftally {

// Appends the address of each frame, innermost first. A caller's address is the last byte of its
// call instruction. Without the instruction pointer, it appends nothing. `architecture` is as uname
// gives it, or empty for this machine. `jit_map` is called only if the stack has JIT code.
void unwind(const UserState& state, const AddressSpace& space, std::string_view architecture,
            const std::function<JitMap&()>& jit_map, std::vector<std::uint64_t>& addresses);

}  // namespace perftally
