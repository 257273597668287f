// The loaded BPF object of one run, with typed access to its maps.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/fd.h"
#include "base/ids.h"
#include "base/messages.h"
#include "loader/ring_reader.h"
#include "perftally/abi.h"

struct tally_bpf;

namespace perftally {

class TallyProgram {
 public:
  // Maps, programs and links.
  static constexpr std::size_t kDescriptors = 28;

  struct Setup {
    // The loader fills in `cpus` and `ring_wakeup_bytes`.
    pt_config config{};
    std::uint32_t max_threads = 0;
    std::uint32_t max_event_ids = 0;
    bool sampling = false;
  };

  using RowBanks = std::span<const pt_banks>;

  // Throws Unavailable if the caller may not load tracing programs, or the kernel cannot.
  static void require_support();
  // Whether programs can read a counter's enabled and running times.
  static bool can_read_times();

  // Loads the programs; attaches none. Throws Unavailable if the kernel refuses.
  TallyProgram(const Setup& setup, const Messages& messages);
  TallyProgram(const TallyProgram&) = delete;
  TallyProgram& operator=(const TallyProgram&) = delete;
  ~TallyProgram();

  void attach_hooks();
  // The program stays on the event, and on each copy made of it from now on, until it closes.
  void attach_to_sampler(int event_fd) const;
  void set_counter(std::size_t event, Cpu cpu, int event_fd) const;
  void add_event_id(EventId id, std::size_t event) const;

  // Returns whether the thread was not a target before.
  bool mark_target(Tid tid);
  void clear_targets();
  void set_launched(Tid tid);
  void set_groups_enabled(bool enabled);
  void arm_exit_probe(Tid tid);
  pt_exit_probe exit_probe() const;

  // Runs the control program there. False if the CPU is offline.
  bool ask(Cpu cpu, pt_request request) const;

  void for_each_row(const std::function<void(const pt_row_key&, RowBanks)>& visit) const;
  void for_each_thread(const std::function<void(const pt_label&)>& visit) const;
  void for_each_cpu(const std::function<void(const pt_cpu&)>& visit) const;
  // How often the kernel passed over a hook because it was running on that CPU already.
  std::uint64_t skipped_hooks() const;

  RingReader& closed_rows() { return *closed_rows_; }

 private:
  struct Deleter {
    void operator()(tally_bpf* skeleton) const;
  };

  void configure(const Setup& setup);

  std::size_t events_;
  std::unique_ptr<tally_bpf, Deleter> skeleton_;
  std::optional<RingReader> closed_rows_;
  std::optional<Mapping> targets_;
};

}  // namespace perftally
