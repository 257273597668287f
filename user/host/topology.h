// Reads the sockets, dies, cores and memory nodes of the online CPUs from sysfs.
#pragma once

#include <string>

#include "host/machine.h"

namespace perftally {

// Every online CPU gets a whole place, whatever ids the kernel leaves out or repeats.
Topology read_topology(const std::string& sysfs);

// The number that the kernel gives the CPU's die. On newer kernels it runs through all
// sockets, where that of a Place starts at 0 in each.
Die kernel_die_of(const std::string& sysfs, Cpu cpu);

Machine read_machine(const std::string& sysfs);

}  // namespace perftally
