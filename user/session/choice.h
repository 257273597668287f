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

struct ChosenEngine {
  EngineKind kind;
  std::unique_ptr<Engine> engine;
};

ChosenEngine choose_engine(std::optional<EngineKind> forced, const Plan& plan, Ledger& ledger,
                           const Messages& messages);

}  // namespace perftally
