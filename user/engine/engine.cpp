#include "engine/engine.h"

#include "base/error.h"

namespace perftally {

void refuse_or_warn(const EngineSetup& setup, const std::string& problem,
                    const std::string& remedy) {
  if (!setup.last_resort) throw Unavailable(problem, remedy);
  setup.messages.warn(problem + "; " + remedy);
}

}  // namespace perftally
