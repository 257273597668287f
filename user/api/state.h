// The private state of the public classes. Inside namespace v1, an internal type needs the prefix
// `perftally::`.
#pragma once

#include "events/plan.h"
#include "model/report.h"
#include "perftally/perftally.h"

namespace perftally::v1::detail {

// The options exactly as the caller gave them, before validation.
struct Settings {
  enum class TargetKind { kThisProcess, kProcesses, kMachine, kCgroups };

  TargetKind target_kind = TargetKind::kThisProcess;
  std::vector<int> pids;
  std::string cgroups;
  std::vector<std::string> events;
  std::vector<std::string> keys;
  std::string engine = "auto";
  std::size_t max_threads = kDefaultMaxThreads;
};

// Throws if the settings are invalid.
Request request_for(const Settings& settings);

// The state behind a public Snapshot.
struct Moment {
  // The address of the RunInfo identifies the session.
  std::shared_ptr<const RunInfo> run;
  // Snapshots are numbered from 1, in the order in which they were taken.
  std::uint64_t number = 0;
  perftally::Snapshot totals;
  // A counter read has failed since the previous snapshot, so the totals may be out of date.
  bool may_lag = false;
  // Lets the session count the snapshots that are still alive.
  std::shared_ptr<const void> token;
};

// The state behind the public Counts, Event and Row.
struct Difference {
  std::shared_ptr<const RunInfo> run;
  Report report;
  bool sampled = false;
  std::vector<std::string> warnings;
};

// Gives the implementation access to the private members of the public classes.
struct Access {
  template <class Public, class... Parts>
  static Public make(Parts... parts) {
    return Public(std::move(parts)...);
  }

  template <class Public>
  static const auto& state(const Public& object) {
    return *object.state_;
  }

  static std::size_t index(const Event& event) { return event.index_; }
};

}  // namespace perftally::v1::detail
