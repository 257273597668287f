// Finds the shell completions for a list of events or metrics.
#pragma once

#include <string>
#include <vector>

namespace perftally {

struct Offer {
  std::string name;
  std::string description;
};

struct Offers {
  // The end of the typed word. A candidate matches if it starts with this.
  std::string typed;
  std::vector<Offer> all;
};

// Each function takes the option's value as far as it has been typed.
Offers complete_events(const std::string& text);
Offers complete_metrics(const std::string& text);
// Completes a pattern of `perftally list`.
Offers complete_pattern(const std::string& text);

}  // namespace perftally
