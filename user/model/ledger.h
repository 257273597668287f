// Folds the counts of threads into running totals under the keys asked for.
#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/profile/stack_table.h"
#include "model/snapshot.h"

namespace perftally {

class Ledger {
 public:
  Ledger(Keys keys, std::size_t events, Topology topology = {})
      : keys_(keys), topology_(std::move(topology)), rows_(events) {}

  // To learn of new CPUs, whose rows may then be others.
  Topology& topology() {
    recent_ = {};
    return topology_;
  }
  // Makes room for at least that many events.
  void widen(std::size_t events);
  // Bounds memory in a run without end. Once three quarters of that many rows exist, the new names
  // of a thread or cgroup share one overflow row, named "[other]". Once all exist, new rows share
  // one overflow row for each place.
  void limit_rows(std::size_t max_rows) { max_rows_ = max_rows; }

  // Adds an increment for each of the first events. Empty increments only bring an existing row's
  // name up to date. Rows by memory level take nothing from here, since only samples have a level.
  void add(const Thread& thread, Cpu cpu, std::span<const Tally> increments);

  // The same for one event. The increment is not empty.
  void add_cell(const Thread& thread, Cpu cpu, std::size_t event, const Tally& increment) {
    if (!keys_.mem) cells_of(thread, cpu)[event] += increment;
  }
  // The same for one sample.
  void add_sample(const Thread& thread, Cpu cpu, std::size_t event, std::uint64_t count);

  // The same for counts from some time ago, whose thread may have a newer name in its row.
  void add_late(const Thread& thread, Cpu cpu, std::size_t event, const Tally& increment);

  // For counts that belong to no task. They stay unattributed where rows need one.
  void add_at(const Place& place, std::size_t event, const Tally& increment);

  // `sampled` is the number of those samples, and the sum of their periods.
  void add_weights(const Thread& thread, Cpu cpu, std::size_t event, MemoryLevel level,
                   const Weights& weights, const Tally& sampled);
  void add_total_weights(std::size_t event, const Weights& weights);

  // Without this call there is room for no stack.
  void keep_stacks(std::uint32_t max_stacks) { stacks_ = StackTable(max_stacks); }
  // The shares are those of the same samples, and `level` is that of the weighed one. This adds
  // nothing to the row's own counts.
  void add_stack(const Thread& thread, Cpu cpu, MemoryLevel level,
                 std::span<const LocationId> locations, std::span<const StackShare> shares);
  // Samples whose stack found no room.
  std::uint64_t lost_stacks() const { return lost_stacks_; }
  // The stacks since the last call.
  std::shared_ptr<Profile> take_profile(Code code, bool has_callers);

  const Rows& rows() const { return rows_; }
  Rows take_rows() &&;
  // Those since the last call.
  WeightTable take_weights() { return std::exchange(weights_, {}); }

  // Drops the rows that gained nothing since the last call, such as those of exited threads. One
  // that counts again later comes back under a new RowId, so subtraction stays right. Those in
  // `kept`, which is sorted, stay.
  void forget_idle_rows(std::span<const RowId> kept = {});

 private:
  // What an overflow row does not tell apart.
  enum class Overflow : std::uint32_t { kNone, kNames, kTasks };
  // What is hashed byte by byte.
  struct PlainIdentity {
    std::uint64_t owner = 0;  // a thread's serial, or a process's birth
    Pid pid{};
    Place place;
    Comm comm;
    std::uint32_t level = 0;
    Overflow overflow = Overflow::kNone;
    bool operator==(const PlainIdentity&) const = default;
  };
  struct Identity : PlainIdentity {
    CgroupPath cgroup;
    bool operator==(const Identity&) const = default;
  };
  struct IdentityHash {
    std::size_t operator()(const Identity& identity) const noexcept;
  };
  struct Entry {
    std::uint32_t row = 0;
    bool gained = false;
    bool named_by_leader = false;
    Overflow overflow = Overflow::kNone;
  };

  // The row that a thread had on a CPU, a moment ago. Samples come by the million.
  struct Recent {
    Thread thread;
    Cpu cpu{};
    Entry* entry = nullptr;
  };

  Identity identify(const Thread& thread, const Place& place, MemoryLevel level = {}) const;
  Place place_of(Cpu cpu) const { return keys_.need_cpu() ? topology_.place_of(cpu) : Place(); }
  // The identity itself if it has a row or there is room for one, and otherwise an overflow row's.
  Identity within_limit(Identity identity) const;
  // Makes the row if it is new, and notes that it gains.
  Entry& gaining(const Identity& wanted, const Thread& thread);
  std::span<Tally> cells_of(const Thread& thread, Cpu cpu);
  void relabel(Entry& entry, const Thread& thread);

  Keys keys_;
  Topology topology_;
  Rows rows_;
  WeightTable weights_;
  StackTable stacks_;
  std::uint64_t lost_stacks_ = 0;
  std::uint64_t rows_made_ = 0;
  std::size_t max_rows_ = SIZE_MAX;
  std::unordered_map<Identity, Entry, IdentityHash> entries_;
  std::array<Recent, 256> recent_;
};

}  // namespace perftally
