// Reads the sockets, dies, cores and memory nodes of the online CPUs from sysfs.
#pragma once

#include <string>

#include "model/machine.h"

namespace perftally {

// Every online CPU gets a whole place, whatever ids the kernel leaves out or repeats.
Topology read_topology(const std::string& sysfs);

Machine read_machine(const std::string& sysfs);

}  // namespace perftally
