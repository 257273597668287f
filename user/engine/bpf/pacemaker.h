// Makes the switches of a target with an inherited clock cheaper, while it makes very many.
//
// The kernel cancels and starts such a clock's timer at each switch. If that is the CPU's next
// timer, it reprograms the hardware both times, which in a guest costs more than the switch. So a
// busy CPU gets a faster clock that only ticks, and whose timer is mostly the next. That costs
// interrupts, so it ends when the CPU has calmed down.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/fd.h"
#include "events/plan.h"
#include "loader/tally_program.h"

namespace perftally {

class Pacemaker {
 public:
  // Empty if the plan samples no clock, or one so fast that a faster would cost too much.
  static std::optional<Pacemaker> make(const Plan& plan, TallyProgram& program);

  // Turns readable when follow() is due, as does the ring of the programs.
  int fd() const { return timer_.get(); }
  void follow();

 private:
  Pacemaker(TallyProgram& program, std::uint64_t period_ns);

  std::span<pt_pace> paces_;
  std::uint64_t period_ns_;
  Fd timer_;
  std::map<Cpu, Fd> clocks_;
};

}  // namespace perftally
