// Opens inherited events on a target's threads, while those may be starting others.
#pragma once

#include <functional>
#include <vector>

#include "engine/engine.h"
#include "perf/group.h"

namespace perftally {

// Sorted. Threads that have exited may be among them.
std::vector<Tid> target_threads(const Target& target);

// Room for a target of that many threads, which may grow before its events are open.
std::size_t most_attached(const Target& target, std::size_t threads);

// The threads that no record will name: the target's, each after its process's leader.
std::vector<std::pair<Pid, Tid>> running_threads(const Target& target);

// The mode in which events on this target follow what they should.
OpenMode task_mode(const Target& target);

// Throws Unavailable if the target's tasks cannot have the events, or would lose them at once.
void check_tasks_take_events(const Plan& plan);

struct Attached {
  std::vector<OpenGroup> groups;
  // False if no round was without a new thread, so that some may have no events.
  bool is_whole = true;
};

// Calls `open` with the target's threads, and returns the groups that it made.
//
// A thread born meanwhile may have inherited all of its parent's events, some or none, and nothing
// tells which. Opening events on it could count it twice. So this closes everything and starts
// again, until a round sees no birth.
Attached open_on_threads(
    const EngineSetup& setup, std::size_t descriptors_per_thread,
    const std::function<std::vector<OpenGroup>(const std::vector<Tid>&)>& open);

// Starts groups that do not wait for an exec. They stop in the opposite order.
void enable_all(const std::vector<OpenGroup>& groups);
void disable_all(const std::vector<OpenGroup>& groups);

}  // namespace perftally
