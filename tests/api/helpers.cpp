#include "api/helpers.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace perftally::test {

std::int64_t own_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

// Not std::thread, which frees memory after its function, and may fault doing so.
Worker::Worker(std::function<void()> work) : work_(std::move(work)) {
  const auto body = [](void* self) -> void* {
    Worker& worker = *static_cast<Worker*>(self);
    worker.tid_ = gettid();
    worker.work_();
    worker.faults_ = own_faults();
    return nullptr;
  };
  if (pthread_create(&thread_, nullptr, body, this) != 0) throw std::runtime_error("no thread");
}

Worker::~Worker() {
  join();
}

void Worker::join() {
  if (std::exchange(joined_, true)) return;
  pthread_join(thread_, nullptr);
  while (tgkill(getpid(), tid_, 0) == 0) std::this_thread::yield();
}

void warm_up_threads() {
  Worker([] {}).join();
}

Start::Start(Session& session)
    : faults_before(own_faults()), snapshot(session.snapshot()), faults_after(own_faults()) {}

testing::AssertionResult Start::matches(const Counts& counts, int tid, std::int64_t truth) const {
  const std::int64_t least = truth - (counts.rows_are_sampled() ? faults_after - faults_before : 0);
  const std::int64_t row = values_by_tid(counts).at(tid);
  return testing::AssertionResult(row >= least && row <= truth)
         << "the row has " << row << ", and should have from " << least << " to " << truth;
}

Counts reconciled(const Snapshot& later, const Snapshot& earlier) {
  const Counts counts = later - earlier;
  for (const Event& event : counts.events()) {
    std::uint64_t sum = event.unattributed();
    for (const Row& row : counts.rows()) sum += row.count(event).value_or(Count()).value;
    EXPECT_EQ(sum, event.total().value_or(Count()).value) << event.name();
  }
  return counts;
}

std::int64_t total_of(const Counts& counts, const std::string& event) {
  return static_cast<std::int64_t>(counts.event(event).total().value().value);
}

std::map<int, std::int64_t> values_by_tid(const Counts& counts, const std::string& event) {
  std::map<int, std::int64_t> values;
  for (const Row& row : counts.rows())
    values[row.tid().value()] +=
        static_cast<std::int64_t>(row.count(counts.event(event)).value().value);
  return values;
}

testing::AssertionResult refuses(const std::function<void()>& action, const std::string& cause,
                                 const std::string& remedy) {
  try {
    action();
  } catch (const Error& error) {
    const testing::AssertionResult has_cause = contains(error.what(), cause);
    return has_cause ? contains(error.remedy(), remedy) : has_cause;
  }
  return testing::AssertionFailure() << "there was no error";
}

void in_child(const std::function<void()>& part) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    try {
      part();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "in the child";
}

}  // namespace perftally::test
