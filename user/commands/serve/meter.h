// Answers /metrics. A thread of its own reads the counters, adds them to the series table, and
// formats one response for all scrapes that are waiting.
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
    // The streams are read this often even without a scrape, because only a reading frees their
    // idle rows. A stream that has failed is retried at the same rate.
    std::chrono::milliseconds tick{20'000};
    // A reading that takes longer counts as a failure.
    std::chrono::milliseconds patience{60'000};
    // Appends more metrics to each scrape. It runs on the exporter's thread.
    std::function<void(Exposition&)> write_more = [](Exposition&) {};
  };

  // All streams must have the same keys. Throws if none of their events can be counted.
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

// Formats an error and its hint on one line.
std::string describe_failure(const std::exception& error);

}  // namespace perftally
