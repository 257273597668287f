// One event group, open on one thread, one CPU, or one thread on one CPU.
#pragma once

#include <span>
#include <vector>

#include "events/plan.h"
#include "model/tally.h"
#include "perf/attr.h"

namespace perftally {

// A child was born between the opens of two members. It holds a part of the group, or has even
// swapped contexts with its parent.
class TornGroup : public Unavailable {
 public:
  TornGroup()
      : Unavailable("the target starts tasks too fast to open whole groups on it",
                    "use --engine percpu, or events without braces") {}
};

class OpenGroup {
 public:
  struct Member {
    std::size_t event;  // index in the plan
    Fd fd;
    EventId id;
  };

  // Opens the plan's events of these indexes; the first leads. Empty if the thread has exited.
  static std::optional<OpenGroup> open(const Plan& plan, std::span<const std::size_t> events,
                                       const OpenMode& mode, Tid tid, Cpu cpu);
  // An event of perftally's own, which is not in the plan.
  static std::optional<OpenGroup> open_helper(const perf_event_attr& attr, Tid tid, Cpu cpu);

  const std::vector<Member>& members() const { return members_; }
  Cpu cpu() const { return cpu_; }
  bool is_helper() const { return helper_; }

  // These two reach the copies that children have inherited, too.
  void enable() const;
  void disable() const;

  // Brings last_reading() up to date. False if the kernel cannot add up the copies, or has had to
  // take a pinned group off the PMU.
  [[nodiscard]] bool read();
  // A tally for each member, without samples.
  const std::vector<Tally>& last_reading() const { return reading_; }
  std::uint64_t lost_records() const { return lost_records_; }

 private:
  explicit OpenGroup(Cpu cpu) : cpu_(cpu) {}
  bool add(std::size_t index, const Event& event, const perf_event_attr& attr, Tid tid);

  Cpu cpu_;
  bool helper_ = false;
  bool counts_lost_ = false;
  std::vector<Member> members_;
  std::vector<Tally> reading_;
  std::uint64_t lost_records_ = 0;
};

// first, first + 1, ... for the events of the group.
std::vector<std::size_t> indexes_of(const PlannedGroup& group);

}  // namespace perftally
