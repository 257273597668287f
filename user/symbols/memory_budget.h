// Counts the memory that names take, so that the sampled processes cannot make it grow at will.
#pragma once

#include <cstdint>
#include <utility>

#include "base/messages.h"

namespace perftally {

class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t limit = UINT64_MAX) : limit_(limit) {}
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_; }
  // Never falls. It includes what was refused.
  std::uint64_t requested() const { return requested_; }
  bool has_room(std::uint64_t bytes) const { return bytes <= limit_ && used_ <= limit_ - bytes; }

  void note_demand(std::uint64_t bytes) { requested_ += bytes; }
  // Notes that a frame may have lost its name for lack of that much room.
  void refuse(std::uint64_t bytes = 0) {
    note_demand(bytes);
    has_refused_ = true;
  }
  // True once, after the first refusal.
  bool take_refusal() { return has_refused_ && !std::exchange(has_reported_, true); }

 private:
  friend class Reservation;

  std::uint64_t limit_;
  std::uint64_t used_ = 0;
  std::uint64_t requested_ = 0;
  bool has_refused_ = false;
  bool has_reported_ = false;
};

// Bytes of a budget, which must outlive it. They are given back at its end.
class Reservation {
 public:
  explicit Reservation(MemoryBudget& budget, std::uint64_t bytes = 0) : budget_(budget) {
    add(bytes);
  }
  Reservation(const Reservation& other) : Reservation(other.budget_, other.bytes_) {}
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { clear(); }

  std::uint64_t bytes() const { return bytes_; }
  // Also beyond the limit.
  void add(std::uint64_t bytes) {
    bytes_ += bytes;
    budget_.used_ += bytes;
    budget_.requested_ += bytes;
  }
  [[nodiscard]] bool try_add(std::uint64_t bytes) {
    const bool fits = budget_.has_room(bytes);
    if (fits)
      add(bytes);
    else
      budget_.refuse(bytes);
    return fits;
  }
  void clear() { budget_.used_ -= std::exchange(bytes_, 0); }

 private:
  MemoryBudget& budget_;
  std::uint64_t bytes_ = 0;
};

// The shares of Naming::max_bytes. Each has its own, so that a huge perf map costs no native names.
struct MemoryBudgets {
  explicit MemoryBudgets(std::uint64_t max_bytes);

  // Warns once for each share that was too small.
  void report_refusals(const Messages& messages);

  MemoryBudget mappings;
  MemoryBudget processes;
  MemoryBudget files;
  // What is kept of files. The last one may exceed this limit.
  MemoryBudget tables;
  // Nothing is reserved from this one. It limits what is read of one file.
  MemoryBudget one_file;
  MemoryBudget jit;
  MemoryBudget locations;
  MemoryBudget names;
};

}  // namespace perftally
