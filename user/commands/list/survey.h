// Finds out for `list` whether each event opens for this user, by resolving it and trying to open
// it.
#pragma once

#include <optional>

#include "events/catalog/listing.h"
#include "events/catalog/sources.h"
#include "metrics/formula.h"
#include "session/trial.h"

namespace perftally {

class Survey {
 public:
  explicit Survey(EventSources& sources);

  // Fills in the PMU, unit and availability of a catalog entry. Returns false if -e would not
  // accept its name.
  bool examine(ListedEvent& listed);

 private:
  bool examine_tracepoint(ListedEvent& listed);
  void examine_metric(ListedEvent& listed);
  Openness of_formula(const Formula& formula);
  Openness of_name(const std::string& name);
  Openness of_event(Event event);

  EventSources& sources_;
  bool is_this_machine_;
  Trial trial_;
  std::optional<Openness> of_tracepoints_;
};

}  // namespace perftally
