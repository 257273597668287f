// Workloads that live in cgroups, each of which is given by its directory.
#pragma once

#include "harness.h"

namespace workload {

// HOME DIR PAGES...: moves itself to each, touches the pages there, and goes home.
void visits(const Arguments& arguments);
// DIR COUNT PAGES keep|remove: new cgroups below it, each with a process that touches the pages.
void tenants(const Arguments& arguments);
// DIR: does a little there ten times a second, until it is ended.
void resident(const Arguments& arguments);
// ROUNDS DIR...: a process in each, all on one CPU, that pass a byte round.
void relay(const Arguments& arguments);

}  // namespace workload
