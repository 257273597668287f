// What `doctor` finds out by trying: what works for this user, and what each request would run on.
#pragma once

#include <string>
#include <vector>

namespace perftally {

struct Remedy {
  // Lines for a shell, of which any one is enough. None if no command here can mend the lack.
  std::vector<std::string> commands;
  // What else to know or do. Never empty if there is no command.
  std::string advice;

  bool operator==(const Remedy&) const = default;
};

struct Check {
  // kUnknown: another lack keeps it from being tried.
  enum class Status { kOk, kLimited, kMissing, kUnknown };

  std::string name;
  Status status = Status::kOk;
  std::string finding;
  Remedy remedy;
};

// A run that was opened as its command would, and closed again.
struct Rehearsal {
  // As typed after `perftally`.
  std::string request;
  // Empty if it was refused.
  std::string engine;
  // Why engines were passed over, and why that one was taken.
  std::vector<std::string> reasons;
  std::vector<std::string> warnings;
  std::string error;
  bool lacks_descriptors = false;
};

struct Diagnosis {
  std::string kernel_release;
  unsigned uid = 0;
  // Those in effect, of the ones that matter here.
  std::vector<std::string> capabilities;
  std::vector<Check> checks;
  std::vector<Rehearsal> rehearsals;
};

}  // namespace perftally
