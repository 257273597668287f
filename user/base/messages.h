// Callbacks through which the lower layers send warnings and explanations. The command line prints
// them, and the library stores them.
#pragma once

#include <functional>
#include <string>

namespace perftally {

struct Messages {
  // For results that are incomplete, or differ from what the user asked for.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  // For the reason behind a choice, such as that of the engine.
  std::function<void(const std::string&)> explain = [](const std::string&) {};
  // Set when messages share a stream with results that a script may parse.
  bool terse = false;

  // Reports something that the results also show. It is a warning, or only an explanation if
  // `terse` is set.
  void remark(const std::string& text) const { (terse ? explain : warn)(text); }
};

}  // namespace perftally
