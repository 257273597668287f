// Removes repeats from the warnings of `serve`, which runs for months. Any thread may use it.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/messages.h"

namespace perftally {

class WarningLog {
 public:
  static constexpr std::size_t kMaxPerDay = 100;
  static constexpr std::uint64_t kDayNs = 24ULL * 3600 * kNsPerSecond;

  explicit WarningLog(Messages out) : out_(std::move(out)) {}

  // Prints each text at most once a day.
  void warn(const std::string& text, std::uint64_t time_ns);
  // The result is valid for as long as the log exists.
  Messages messages();

 private:
  Messages out_;
  std::mutex mutex_;
  std::set<std::string> printed_;
  std::uint64_t day_began_ns_ = 0;
};

}  // namespace perftally
