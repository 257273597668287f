// Passes on the warnings of a process that runs for months, from any thread and without repeats.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/messages.h"

namespace perftally {

class WarningLog {
 public:
  static constexpr std::size_t kMostInADay = 100;
  static constexpr std::uint64_t kDayNs = 24ULL * 3600 * kNsPerSecond;

  explicit WarningLog(Messages out) : out_(std::move(out)) {}

  // Each text is told once a day.
  void warn(const std::string& text, std::uint64_t time_ns);
  // For as long as the log lives.
  Messages messages();

 private:
  Messages out_;
  std::mutex mutex_;
  std::set<std::string> told_;
  std::uint64_t day_began_ns_ = 0;
};

}  // namespace perftally
