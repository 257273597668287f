// Reads or empties a BPF hash map with batched system calls. TallyProgram and UncoreProgram use it.
#pragma once

#include <functional>

struct bpf_map;

namespace perftally {

// Calls `visit` with each key and value. An entry that is in the map throughout is visited exactly
// once. Both pointers are 8-byte aligned if the sizes are multiples of 8.
void read_hash(const bpf_map* map, const std::function<void(const void*, const void*)>& visit);

// The same, and then deletes each entry for which `take` returned true.
void take_from_hash(const bpf_map* map, const std::function<bool(const void*, const void*)>& take);

}  // namespace perftally
