// What may come next in a list of events or of metrics.
#pragma once

#include <string>
#include <vector>

namespace perftally {

struct Offer {
  std::string name;
  std::string description;
};

struct Offers {
  // The end of the word, with which a name must begin.
  std::string typed;
  std::vector<Offer> all;
};

// Each takes the value as far as it has been typed.
Offers complete_events(const std::string& text);
Offers complete_metrics(const std::string& text);
// For a word after `list`.
Offers complete_pattern(const std::string& text);

}  // namespace perftally
