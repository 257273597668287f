#include "loader/hash_reader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace perftally {

// The kernel returns whole buckets, which hold a few entries each.
constexpr std::uint32_t kBatch = 256;

void read_hash(const bpf_map* map, const std::function<void(const void*, const void*)>& visit) {
  const std::size_t key_size = bpf_map__key_size(map);
  const std::size_t value_size = bpf_map__value_size(map);
  std::vector<std::byte> keys(kBatch * key_size);
  std::vector<std::byte> values(kBatch * value_size);

  std::uint32_t bucket = 0;
  for (bool first = true, last = false; !last; first = false) {
    std::uint32_t count = kBatch;
    const int result = bpf_map_lookup_batch(bpf_map__fd(map), first ? nullptr : &bucket, &bucket,
                                            keys.data(), values.data(), &count, nullptr);
    last = result == -ENOENT;
    if (result != 0 && !last)
      throw system_error(std::string("cannot read the BPF map ") + bpf_map__name(map), -result);
    for (std::size_t entry = 0; entry < count; ++entry)
      visit(&keys[entry * key_size], &values[entry * value_size]);
  }
}

// The kernel iterates by bucket, so deleting entries that were already visited is safe.
void take_from_hash(const bpf_map* map, const std::function<bool(const void*, const void*)>& take) {
  const std::size_t key_size = bpf_map__key_size(map);
  std::string keys;
  const auto remove = [&] {
    auto count = static_cast<std::uint32_t>(keys.size() / key_size);
    if (count > 0 && bpf_map_delete_batch(bpf_map__fd(map), keys.data(), &count, nullptr) != 0)
      throw system_error(std::string("cannot empty the BPF map ") + bpf_map__name(map), errno);
    keys.clear();
  };
  read_hash(map, [&](const void* key, const void* value) {
    if (take(key, value)) keys.append(static_cast<const char*>(key), key_size);
    if (keys.size() == kBatch * key_size) remove();
  });
  remove();
}

}  // namespace perftally
