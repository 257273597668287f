// Finds the shell completions for a list of events or metrics.
#pragma once

#include <string>
#include <vector>

namespace perftally {

struct Completion {
  std::string name;
  std::string description;
};

struct Completions {
  // The end of the typed word. A candidate matches if it starts with this.
  std::string prefix;
  std::vector<Completion> candidates;
};

// Each function takes the option's value as far as it has been typed.
Completions complete_events(const std::string& text);
Completions complete_metrics(const std::string& text);
// Completes a pattern of `perftally list`.
Completions complete_pattern(const std::string& text);

}  // namespace perftally
