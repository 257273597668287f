// Where code below the command line sends what a person should know.
#pragma once

#include <functional>
#include <string>

namespace perftally {

struct Messages {
  // The results are less than, or other than, what was asked for.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  // Why a choice was made.
  std::function<void(const std::string&)> explain = [](const std::string&) {};
  // Messages share a stream with results that a script may parse.
  bool terse = false;

  // A warning of what the results show too.
  void remark(const std::string& text) const { (terse ? explain : warn)(text); }
};

}  // namespace perftally
