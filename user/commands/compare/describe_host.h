// Describes this machine in one line, so that results from different machines can be told apart.
#pragma once

#include <string>

namespace perftally {

// Such as "AMD EPYC 7B13, 2 CPUs, Linux 6.12.9 x86_64".
std::string describe_host();

}  // namespace perftally
