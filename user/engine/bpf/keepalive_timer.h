// Makes context switches cheaper for a target of the inherit engine that switches very often.
//
// At each switch, the kernel cancels and restarts the timer of an inherited sampling clock. If that
// is the CPU's next timer, it reprograms the hardware both times, which in a VM costs more than the
// switch. So a CPU with a high switch rate gets an extra, faster clock whose timer is usually the
// next one. That clock costs interrupts, so it is closed when the rate drops.
//
// It starts at more than 20 switches or exits in one period of the sampling clock, ticks twice as
// fast as that clock, and stops within half a second after the rate drops. It is not used above
// 5,000 Hz. Counting the exits saves about 4.2 us for each new thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/fd.h"
#include "events/plan.h"
#include "loader/tally_program.h"

namespace perftally {

class KeepaliveTimer {
 public:
  // The result is empty if the plan samples no clock, or so often that a faster one costs too much.
  static std::optional<KeepaliveTimer> make(const Plan& plan, TallyProgram& program);

  // Call follow() when this turns readable, and also when the BPF ring buffer does.
  int fd() const { return timer_.get(); }
  void follow();

 private:
  KeepaliveTimer(TallyProgram& program, std::uint64_t period_ns);

  std::span<pt_switch_rate> switch_rates_;
  std::uint64_t period_ns_;
  Fd timer_;
  std::map<Cpu, Fd> clocks_;
};

}  // namespace perftally
