// Looks at the events of a list one by one: what each is, and whether it opens for this user.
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

  // Completes an entry of the catalogue. False if it turns out to be nothing that -e takes.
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
