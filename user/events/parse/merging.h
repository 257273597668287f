// One name can stand for several PMUs. Decides which of those add up to one event.
#pragma once

#include <vector>

#include "events/event.h"

namespace perftally {

// Takes an event for each PMU. The boxes of one kind merge, and so do the kinds of core. What is
// left apart, such as c6-residency of cores and of packages, is named after its PMUs.
std::vector<Event> merge_alike(std::vector<Event> singles);

// For --no-merge: an event for each PMU, and a group for each kind of core.
std::vector<EventGroup> unmerge(const EventGroup& group);

}  // namespace perftally
