// Finds out for `list` whether each event opens for this user, by resolving it and trying to open
// it.
#pragma once

#include <optional>

#include "events/catalog/catalog.h"
#include "metrics/formula.h"
#include "session/event_probe.h"

namespace perftally {

class EventListProbe {
 public:
  explicit EventListProbe(EventSources& sources);

  // Fills in the PMU, unit and availability of a catalog entry. Returns false if -e would not
  // accept its name.
  bool fill_in(ListedEvent& listed);

 private:
  bool fill_in_tracepoint(ListedEvent& listed);
  void fill_in_metric(ListedEvent& listed);
  Availability probe_formula(const Formula& formula);
  Availability probe_name(const std::string& name);
  Availability probe_event(Event event);

  EventSources& sources_;
  bool is_this_machine_;
  EventProbe probe_;
  std::optional<Availability> tracepoint_availability_;
};

}  // namespace perftally
