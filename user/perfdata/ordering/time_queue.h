// An external merge sort of records by time. Records that exceed the memory limit are spilled to a
// temporary file in sorted runs. That file can grow as large as all the records if nothing can be
// drained early: for a directory, a file without rounds, PEBS in a trace, or huge ring buffers.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/temp_file.h"

namespace perftally {

class TimeQueue {
 public:
  static constexpr std::size_t kDefaultMemoryBytes = std::size_t{24} << 20U;

  // The header that the queue stores before each record.
  struct Label {
    std::uint64_t time_ns = 0;
    // The queue does not interpret the next three fields.
    std::uint64_t offset = 0;
    std::uint32_t file = 0;
    std::uint16_t event = 0;
    std::uint16_t size = 0;
  };
  // Returning false stops drain().
  using Take = std::function<bool(const Label&, Bytes)>;

  explicit TimeQueue(std::size_t memory = kDefaultMemoryBytes);

  // `bytes` must be shorter than 65,536.
  void push(Label label, Bytes bytes) {
    if (used_ >= memory_) spill();
    label.size = static_cast<std::uint16_t>(bytes.size());
    entries_.emplace_back() = {label.time_ns, used_};
    std::memcpy(&items_[used_], &label, sizeof label);
    std::memcpy(&items_[used_ + sizeof label], bytes.data(), bytes.size());
    used_ += sizeof label + bytes.size();
    pushed_bytes_ += sizeof label + bytes.size();
  }

  // Passes the records up to `time_ns` to `take`. Records of equal time keep their order.
  void drain(std::uint64_t time_ns, const Take& take);

  // Whether enough was pushed since the last drain() to keep the total cost of draining linear.
  bool is_worth_draining() const { return used_ - kept_ > kept_ / 3; }
  // Returns the fraction of all pushed bytes that is still in the temporary file.
  double fraction_on_disk() const;

 private:
  struct Entry {
    std::uint64_t time_ns;
    std::size_t at;
  };
  // A sorted run in the file. It has a buffer only while its records are being merged.
  struct Run {
    std::uint64_t time_ns;  // of its next record
    std::uint64_t begin;
    std::uint64_t next;
    std::uint64_t end;
    std::vector<std::byte> buffer;
    std::size_t at = 0;
  };

  static bool is_later(const Run& a, const Run& b);
  Bytes item_at(const Entry& entry) const;
  void sort();
  void spill();
  Bytes head_of(Run& run);
  bool take_from_disk(const Take& take);
  void erase_first(std::size_t count);

  std::size_t memory_;
  // The records in arrival order, each after its label. Only the pages in use are resident.
  std::unique_ptr<std::byte[]> items_;  // NOLINT(modernize-avoid-c-arrays)
  std::size_t used_ = 0;
  // The value of `used_` after the last drain().
  std::size_t kept_ = 0;
  std::vector<Entry> entries_;
  std::size_t sorted_ = 0;

  std::optional<TempFile> file_;
  // A heap, with the earliest on top.
  std::vector<Run> runs_;
  std::uint64_t pushed_bytes_ = 0;
  std::uint64_t bytes_on_disk_ = 0;
};

}  // namespace perftally
