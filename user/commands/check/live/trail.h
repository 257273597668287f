// What the records of a checked run say of each thread, beside what the accounting made of them.
#pragma once

#include <map>
#include <set>

#include "model/records/sample_account.h"

namespace perftally {

class Trail {
 public:
  struct Cell {
    // The accounting's sum of periods.
    std::uint64_t decoded = 0;
    // The records that this event's overflows wrote.
    std::uint64_t samples = 0;
    // The value of each of the thread's counters in its last sample.
    std::map<EventId, std::uint64_t> last;
    // What each of its tellers said at its exit.
    std::map<EventId, std::uint64_t> final;
  };

  struct Life {
    Thread thread;
    // An exec may change it.
    Tid first_tid{};
    std::optional<std::uint64_t> birth_ns;
    std::optional<std::uint64_t> exit_ns;
    // Its events ended within an exec, before that had mapped the program, as for a setuid one.
    bool outlived_events = false;
    // The number of its last record.
    std::uint64_t end = 0;
    std::vector<Cell> cells;
  };

  // Records of later events, which only track threads, add no counts.
  explicit Trail(std::size_t events) : events_(events), by_id_(events) {}

  // Takes each record, mappings too, just after the accounting.
  void observe(const Record& record, const SampleAccount::Outcome& outcome);

  const std::map<ThreadSerial, Life>& lives() const { return lives_; }
  // The last sampled value of each of the event's counters, whatever the thread.
  const std::map<EventId, std::uint64_t>& last_by_id(std::size_t event) const {
    return by_id_[event];
  }

 private:
  std::size_t events_;
  std::uint64_t records_ = 0;
  std::set<Tid> in_exec_;
  std::map<ThreadSerial, Life> lives_;
  std::vector<std::map<EventId, std::uint64_t>> by_id_;
};

std::uint64_t sum_of(const std::map<EventId, std::uint64_t>& values);

}  // namespace perftally
