#include "loader/ring_reader.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace perftally {
namespace {

unsigned long position(const Mapping& page) {
  return __atomic_load_n(reinterpret_cast<const unsigned long*>(page.bytes().data()),
                         __ATOMIC_ACQUIRE);
}

}  // namespace

void RingReader::Deleter::operator()(ring_buffer* ring) const {
  ring_buffer__free(ring);
}

RingReader::RingReader(int map_fd)
    : fd_(map_fd), ring_(ring_buffer__new(map_fd, on_record, this, nullptr)) {
  const auto page = static_cast<std::size_t>(getpagesize());
  if (ring_) consumer_ = Mapping::view(map_fd, page, 0);
  if (consumer_) producer_ = Mapping::view(map_fd, page, page);
  if (!producer_) throw system_error("cannot map the BPF ring", errno);
}

RingReader::~RingReader() = default;

int RingReader::on_record(void* self, void* data, std::size_t size) {
  RingReader& reader = *static_cast<RingReader*>(self);
  try {
    (*reader.visit_)({static_cast<const std::byte*>(data), size});
    return 0;
  } catch (...) {
    reader.failure_ = std::current_exception();
    return -1;
  }
}

void RingReader::drain(const Visitor& visit) {
  visit_ = &visit;
  const unsigned long reserved = position(*producer_);
  while (position(*consumer_) < reserved) {
    ring_buffer__consume(ring_.get());
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

}  // namespace perftally
