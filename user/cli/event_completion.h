// What may come next in a list of events or of metrics.
#pragma once

#include <string>
#include <vector>

namespace perftally {

struct Candidate {
  std::string name;
  std::string description;
};

struct Candidates {
  // The end of the word, with which a name must begin.
  std::string typed;
  std::vector<Candidate> all;
};

// Each takes the value as far as it has been typed.
Candidates complete_events(const std::string& text);
Candidates complete_metrics(const std::string& text);
// For a word after `list`.
Candidates complete_pattern(const std::string& text);

}  // namespace perftally
