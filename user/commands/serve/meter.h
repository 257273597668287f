// Keeps the series up to date, on a thread of its own, and answers scrapes with them.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "commands/serve/feed.h"
#include "commands/serve/http/http.h"
#include "commands/serve/prometheus/prometheus.h"

namespace perftally {

class Meter {
 public:
  struct Options {
    SeriesTable::Limits limits;
    // Without a scrape for so long, it reads the feeds all the same, since only that empties them.
    // Feeds that have failed are tried no more often than this.
    std::chrono::milliseconds tick{20'000};
    // A reading that takes longer counts as a failure.
    std::chrono::milliseconds patience{60'000};
    // Adds to each scrape, on the meter's thread.
    std::function<void(Exposition&)> write_more = [](Exposition&) {};
  };

  // The feeds have the same keys. Throws if none of their events can be counted.
  Meter(std::vector<Feed> feeds, Options options, Messages messages);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

  // Answers from a reading that begins after this call. Scrapes that wait together share one.
  void scrape(Respond respond);
  // Why counting does not work, if it does not.
  std::optional<std::string> failure() const;
  // The CPUs that were counted at the start.
  const CpuCoverage& initial_coverage() const { return initial_coverage_; }

 private:
  using Clock = std::chrono::steady_clock;

  void work();
  void read_feeds();
  void tell_of(const Report& interval);
  HttpResponse exposition() const;

  std::vector<Feed> feeds_;
  Options options_;
  Messages messages_;
  Keys keys_;
  std::vector<MetricName> names_;
  SeriesTable table_;
  CpuCoverage initial_coverage_;
  std::uint64_t overflows_told_ = 0;

  // Guards the members below.
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Respond> waiting_;
  std::optional<Clock::time_point> reading_since_;
  std::optional<std::string> failure_;
  bool ending_ = false;
  std::thread thread_;
};

// What went wrong and its remedy, on one line.
std::string describe_failure(const std::exception& error);

}  // namespace perftally
