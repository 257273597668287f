// Folds the counts of threads into running totals under the keys asked for.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "model/snapshot.h"

namespace perftally {

class Ledger {
 public:
  Ledger(Keys keys, std::size_t events) : keys_(keys), rows_(events) {}

  // Adds one increment for each event. Empty increments only bring an existing row's name up to
  // date.
  void add(const Thread& thread, Cpu cpu, std::span<const Tally> increments);

  // The same for counts from some time ago, whose thread may have a newer name in its row.
  void add_late(const Thread& thread, Cpu cpu, std::span<const Tally> increments);

  const Rows& rows() const { return rows_; }
  Rows take_rows() &&;

  // Drops the rows that gained nothing since the last call, such as those of exited threads. One
  // that counts again later comes back under a new RowId, so subtraction stays right.
  void forget_idle_rows();

 private:
  struct Identity {
    std::uint64_t owner = 0;  // a thread's serial, or a process's birth
    Pid pid{};
    Cpu cpu = kAnyCpu;
    Comm comm;
    bool operator==(const Identity&) const = default;
  };
  struct IdentityHash {
    std::size_t operator()(const Identity& identity) const noexcept;
  };
  struct Place {
    std::uint32_t row = 0;
    bool gained = false;
    bool named_by_leader = false;
  };

  Identity identify(const Thread& thread, Cpu cpu) const;
  void relabel(Place& place, const Thread& thread);

  Keys keys_;
  Rows rows_;
  std::uint64_t rows_made_ = 0;
  std::unordered_map<Identity, Place, IdentityHash> places_;
};

}  // namespace perftally
