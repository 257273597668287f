// Helpers for the library's tests: threads that report their own usage, and readers of its counts.
#pragma once

#include <perftally/perftally.h>
#include <pthread.h>

#include <functional>
#include <map>

#include "support/product.h"

namespace perftally::test {

inline constexpr const char* kFaults = "page-faults";

// Returns the calling thread's page faults, from getrusage.
std::int64_t own_faults();

class Worker {
 public:
  explicit Worker(std::function<void()> work);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Returns once the kernel has released the thread.
  void join();
  // These two are known after join().
  int tid() const { return tid_; }
  std::int64_t faults() const { return faults_; }

 private:
  std::function<void()> work_;
  pthread_t thread_{};
  bool joined_ = false;
  int tid_ = 0;
  std::int64_t faults_ = 0;
};

// The first thread to end would fault in the C library's code for that, after its last getrusage.
void warm_up_threads();

// The first snapshot of a region.
struct Start {
  explicit Start(Session& session);

  // Whether a row has a thread's true count. The user engine reads the samples and then the total,
  // so faults of the caller between the two can take that much from sampled rows.
  testing::AssertionResult matches(const Counts& counts, int tid, std::int64_t truth) const;

  std::int64_t faults_before;
  Snapshot snapshot;
  std::int64_t faults_after;
};

// `later - earlier`. Fails the test unless, for each event, rows + unattributed = total.
Counts reconciled(const Snapshot& later, const Snapshot& earlier);
std::int64_t total_of(const Counts& counts, const std::string& event = kFaults);
std::map<int, std::int64_t> values_by_tid(const Counts& counts, const std::string& event = kFaults);

// Whether `action` throws an Error with those words in its cause and its remedy.
testing::AssertionResult refuses(const std::function<void()>& action, const std::string& cause,
                                 const std::string& remedy);

// Runs a part of a test in a child process, whose failures become this one's.
void in_child(const std::function<void()>& part);

}  // namespace perftally::test
