// Runs `perftally doctor` and parses its checks, so that tests can run the fixes that it prints.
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
  // The engine of each request, or "" if the request would be refused.
  std::map<std::string, std::string> engines;

  const std::string& status(const std::string& check) const { return checks.at(check).status; }
  // Returns the check's fix command that contains `word`, without "sudo". Throws if there is none.
  std::string command(const std::string& check, const std::string& word) const;
};

// Throws unless doctor succeeded, and each failed check has a command or advice.
DiagnosisJson parse_diagnosis(const Outcome& outcome);
// `perftally` is a command line whose last word is the program's path.
DiagnosisJson run_doctor_json(const Words& perftally, const std::function<void()>& prepare = {});

}  // namespace perftally::test
