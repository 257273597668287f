// Reads a BPF ring buffer.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/fd.h"

struct ring_buffer;

namespace perftally {

class RingReader {
 public:
  using Visitor = std::function<void(std::span<const std::byte>)>;

  explicit RingReader(int map_fd);
  RingReader(const RingReader&) = delete;
  RingReader& operator=(const RingReader&) = delete;
  ~RingReader();

  // Turns readable when a program asks for a wake-up.
  int fd() const { return fd_; }

  // Visits every record that was reserved before the call, and waits for those still being written.
  // Records are 8-byte aligned.
  void drain(const Visitor& visit);

 private:
  struct Deleter {
    void operator()(ring_buffer* ring) const;
  };

  static int on_record(void* self, void* data, std::size_t size);

  int fd_;
  std::unique_ptr<ring_buffer, Deleter> ring_;
  // libbpf 1.1 does not tell the positions. Each is the first word of a page of the map.
  std::optional<Mapping> consumer_;
  std::optional<Mapping> producer_;
  // These carry the visitor, and whatever it throws, across libbpf's C frames.
  const Visitor* visit_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace perftally
