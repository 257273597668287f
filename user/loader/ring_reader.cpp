#include "loader/ring_reader.h"

#include <linux/bpf.h>

#include <cerrno>
#include <cstdint>

#include "base/error.h"
#include "base/resource_limits.h"
#include "base/scope_exit.h"

namespace perftally {
namespace {

// The window is two steps long, so it holds all of a record that begins in its first half. The
// kernel maps the buffer a second time after its end, so a record never wraps.
constexpr std::size_t kWindowStep = std::size_t{128} * 1024;

Mapping checked_ring(std::optional<Mapping> mapping) {
  if (!mapping) throw system_error("cannot map the BPF ring buffer", errno);
  return std::move(*mapping);
}

std::size_t* position_in(const Mapping& page) {
  return reinterpret_cast<std::size_t*>(page.bytes().data());
}

}  // namespace

RingReader::RingReader(int map_fd, std::size_t size)
    : fd_(map_fd),
      size_(size),
      consumer_(checked_ring(Mapping::share(map_fd, page_size()))),
      producer_(checked_ring(Mapping::view(map_fd, page_size(), page_size()))) {}

const std::byte* RingReader::record_at(std::size_t position) {
  const std::size_t start = position % size_ / kWindowStep * kWindowStep;
  if (!window_ || start != window_start_) {
    window_ = checked_ring(Mapping::view(fd_, 2 * kWindowStep, 2 * page_size() + start));
    window_start_ = start;
  }
  return &window_->bytes()[position % kWindowStep];
}

void RingReader::drain(const Visitor& visit) {
  const std::size_t reserved = __atomic_load_n(position_in(producer_), __ATOMIC_ACQUIRE);
  for (std::size_t position = *position_in(consumer_); position < reserved;) {
    const std::byte* record = record_at(position);
    const std::uint32_t header =
        __atomic_load_n(reinterpret_cast<const std::uint32_t*>(record), __ATOMIC_ACQUIRE);
    if ((header & BPF_RINGBUF_BUSY_BIT) != 0) continue;

    const std::size_t length = header & (BPF_RINGBUF_DISCARD_BIT - 1);
    position += (BPF_RINGBUF_HDR_SZ + length + 7) / 8 * 8;
    // A visitor that throws may have counted part of the record, so it is consumed even then.
    const ScopeExit release(
        [&] { __atomic_store_n(position_in(consumer_), position, __ATOMIC_RELEASE); });
    if (length == header) visit({record + BPF_RINGBUF_HDR_SZ, length});
  }
}

}  // namespace perftally
