// Opens events for a moment, to learn what this machine and these rights allow.
#pragma once

#include <vector>

#include "perf/group.h"

namespace perftally {

class Trial {
 public:
  // `target` has its CPUs listed.
  explicit Trial(Target target) : target_(std::move(target)) {}

  // For a run that is likely to open nothing on its tasks. The first event on any task makes the
  // kernel wait out an RCU grace period, so what opens on a CPU is then not tried on a task too.
  void prefer_cpus() { prefers_cpus_ = true; }

  // Some events open only behind their leader. Null if the next ones lead, or stand alone.
  void set_leader(const Event* leader) { leader_ = leader; }

  // Returns 0 or errno.
  int attempt(const Event& event, const PmuPart& part, const OpenMode& mode = {});
  // The first failure among the event's parts.
  int attempt(const Event& event, const OpenMode& mode = {});
  // Tries the ways around a refusal that give the same counts, or those of user mode. The event and
  // its part are left as they were last tried.
  int attempt_leniently(Event& event, PmuPart& part);
  Error error_for(const Event& event, const PmuPart& part, int code) const;

  // The first event that the kernel does not take into the group of those before it.
  const Event* first_misfit(const EventGroup& group) const;

  // See VettedPlan::tracepoints.
  std::vector<Fd> take_tracepoints() { return std::move(tracepoints_); }

 private:
  // `attr` is that of the leader.
  int attempt_behind(const std::optional<perf_event_attr>& attr, const Event& event,
                     const PmuPart& part, const OpenMode& mode);
  Tid tid_for(const Event& event) const;
  Cpu cpu_for(const Event& event, const PmuPart& part) const;
  const Event* first_misfit(const EventGroup& group, const PmuPart& place) const;

  Target target_;
  const Event* leader_ = nullptr;
  bool prefers_cpus_ = false;
  std::vector<Fd> tracepoints_;
};

}  // namespace perftally
