// Loads uncore.bpf.c, and gives DieSums typed access to its maps.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "loader/object.h"
#include "perftally/uncore.h"

struct uncore_bpf;

namespace perftally {

class UncoreProgram {
 public:
  static constexpr std::size_t kDescriptors = 12;

  // Throws Unavailable if the kernel refuses.
  UncoreProgram(std::span<const pt_uncore_counter> uncore_counters, std::size_t events,
                const Messages& messages);

  void set_counter(std::size_t counter, int event_fd) const;
  // Whether each CPU with an uncore counter needs a pinned cpu-clock. See counter.bpf.h.
  bool needs_clocks() const;
  void set_clock(Cpu cpu, int event_fd) const;
  void attach_to_tick(int event_fd) const;

  // While the ticks are paused, the maps do not change once each CPU has completed a request.
  void pause_ticks(bool paused);
  // Runs pt_uncore_flush on that CPU, unless it is offline.
  void run_request(Cpu cpu, pt_uncore_request request) const;

  std::span<const pt_uncore_counter> uncore_counters() const;
  std::span<const pt_reading> totals() const;
  void for_each_die(const std::function<void(const pt_die_key&, const pt_reading&)>& visit) const;
  std::uint64_t failed_reads() const;

 private:
  std::unique_ptr<uncore_bpf, void (*)(uncore_bpf*)> skeleton_;
  std::optional<Mapping> counters_;
  std::optional<Mapping> totals_;
};

}  // namespace perftally
