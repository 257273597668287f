// Maps and reads the perf ring buffer into which the kernel writes an event's records.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Ring {
 public:
  // `size` is a power of two, and a page or more. Empty, with errno set, if the kernel refuses.
  static std::optional<Ring> map(int event_fd, std::size_t size);

  // Passes each waiting record to `consume`, header included, and then frees its space.
  void drain(const std::function<void(std::span<const std::byte>)>& consume);

 private:
  explicit Ring(Mapping mapping) : mapping_(std::move(mapping)) {}

  Mapping mapping_;
  // Holds a record that wraps around the end.
  std::vector<std::byte> joined_;
};

}  // namespace perftally
