// Reads a BPF ring buffer through a small sliding mapping. libbpf's reader maps the whole buffer
// twice, and both mappings would count as resident memory.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "base/fd.h"

namespace perftally {

class RingReader {
 public:
  using Visitor = std::function<void(std::span<const std::byte>)>;

  RingReader(int map_fd, std::size_t size);

  // Turns readable when a program asks for a wake-up.
  int fd() const { return fd_; }

  // Visits every record that was reserved before the call, and waits for those still being written.
  // Records are 8-byte aligned.
  void drain(const Visitor& visit);

 private:
  const std::byte* record_at(std::size_t position);

  int fd_;
  std::size_t size_;
  // The consumer and producer positions are each the first word of a page of the map.
  Mapping consumer_;
  Mapping producer_;
  std::optional<Mapping> window_;
  std::size_t window_start_ = 0;
};

}  // namespace perftally
