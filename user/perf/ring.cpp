#include "perf/ring.h"

#include <linux/perf_event.h>

#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/resource_limits.h"
#include "base/scope_exit.h"

namespace perftally {

std::optional<Ring> Ring::map(int event_fd, std::size_t size) {
  auto mapping = Mapping::share(event_fd, page_size() + size);
  return mapping ? std::optional(Ring(std::move(*mapping))) : std::nullopt;
}

void Ring::drain(const std::function<void(std::span<const std::byte>)>& consume) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data());
  const std::span<const std::byte> data =
      mapping_.bytes().subspan(control->data_offset, control->data_size);

  // Acquire pairs with the kernel's barrier between a record and the head that covers it.
  const std::uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
  std::uint64_t tail = control->data_tail;
  // Release keeps the kernel from overwriting what is still being read. If `consume` throws, a
  // later call must not repeat the records that it got.
  const ScopeExit release([&] { __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE); });
  while (tail < head) {
    // Records are aligned to 8 bytes, so a header never wraps.
    const std::span<const std::byte> rest = data.subspan(tail % data.size());
    perf_event_header header{};
    std::memcpy(&header, rest.data(), sizeof header);
    if (header.size < sizeof header || header.size > head - tail)
      throw Error("a perf ring buffer holds a damaged record");

    tail += header.size;
    if (header.size <= rest.size()) {
      consume(rest.first(header.size));
    } else {
      const std::span<const std::byte> wrapped = data.first(header.size - rest.size());
      joined_.assign(rest.begin(), rest.end());
      joined_.insert(joined_.end(), wrapped.begin(), wrapped.end());
      consume(joined_);
    }
  }
}

}  // namespace perftally
