// Picks the engine for a plan: the first of those that suit it which works here.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace perftally {

struct Candidate {
  EngineKind kind;
  // Why it suits the plan, if it comes to be chosen.
  std::string reason;
};

// Best first.
std::vector<Candidate> candidates_for(const Plan& plan);

// The engine that a run would try first, by name.
std::string_view first_choice(std::optional<EngineKind> forced, const Plan& plan);

struct ChosenEngine {
  std::string name;
  std::unique_ptr<Engine> engine;
  // Why others were passed over, and last why this one suits.
  std::vector<std::string> reasons;
};

// For the events that tasks cause.
ChosenEngine choose_engine(std::optional<EngineKind> forced, EngineSetup setup);
// Either BPF engine, if forced, asks for BPF here too.
ChosenEngine choose_uncore_engine(std::optional<EngineKind> forced, const EngineSetup& setup);

}  // namespace perftally
