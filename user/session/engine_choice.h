// Chooses the engine for a plan: the first suitable engine that works on this machine.
//
// A sampled task prefers `inherit`. That engine is skipped on a hybrid CPU, where each thread would
// inherit a group for each CPU, and when two hardware counters for each event or its file
// descriptors for each thread would not fit. Plain totals of tasks prefer `percpu`, since only that
// engine counts setuid programs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace perftally {

struct EngineCandidate {
  EngineKind kind;
  // Why the engine suits the plan. It is shown if the engine is chosen.
  std::string reason;
};

// Returns the suitable engines, best first.
std::vector<EngineCandidate> engine_candidates(const Plan& plan);

// Returns the name of the engine that a run would try first.
std::string_view preferred_engine(std::optional<EngineKind> forced, const Plan& plan);

struct ChosenEngine {
  std::string name;
  std::unique_ptr<Engine> engine;
  // Why other engines were skipped, followed by why this one suits the plan.
  std::vector<std::string> reasons;
};

// Opens the engine for all events but the uncore ones.
ChosenEngine choose_engine(std::optional<EngineKind> forced, EngineSetup setup);
// Opens the engine for the uncore events. Forcing either BPF engine requires BPF here too.
ChosenEngine choose_uncore_engine(std::optional<EngineKind> forced, const EngineSetup& setup);

}  // namespace perftally
