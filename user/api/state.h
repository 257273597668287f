// What the public classes hold. Inside v1, an internal type needs `perftally::` before its name.
#pragma once

#include "events/plan.h"
#include "model/report.h"
#include "perftally/perftally.h"

namespace perftally::v1::detail {

// As the caller gave them.
struct Settings {
  enum class Subject { kThisProcess, kProcesses, kMachine, kCgroups };

  Subject subject = Subject::kThisProcess;
  std::vector<int> pids;
  std::string cgroups;
  std::vector<std::string> events;
  std::vector<std::string> keys;
  std::string engine = "auto";
  std::size_t max_threads = kDefaultMaxThreads;
};

struct Moment {
  // Its address tells sessions apart.
  std::shared_ptr<const RunInfo> run;
  // From 1, in the order in which they were taken.
  std::uint64_t number = 0;
  perftally::Snapshot totals;
  // A read failed since the snapshot before, so the totals may be those of an earlier time.
  bool may_lag = false;
  // See Running::older_ones_live().
  std::shared_ptr<const void> token;
};

struct Difference {
  std::shared_ptr<const RunInfo> run;
  Report report;
  bool sampled = false;
  std::vector<std::string> warnings;
};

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
