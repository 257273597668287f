// Runs `doctor`, and the commands that it prints.
#pragma once

#include <map>

#include "support/process.h"

namespace perftally::test {

struct DiagnosisJson {
  struct Check {
    std::string status;
    std::string finding;
    Words commands;
    std::string advice;
  };

  int uid = -1;
  Words capabilities;
  std::map<std::string, Check> checks;
  // By request; empty if it would be refused.
  std::map<std::string, std::string> engines;

  const std::string& status(const std::string& check) const { return checks.at(check).status; }
  // The check's remedy that holds that word, as root would type it. Throws if there is none.
  std::string command(const std::string& check, const std::string& word) const;
};

// Throws unless doctor succeeded, and each lack has a command or advice.
DiagnosisJson parse_diagnosis(const Outcome& outcome);
// `perftally` ends with the program's path.
DiagnosisJson diagnose_with(const Words& perftally, const std::function<void()>& prepare = {});

}  // namespace perftally::test
