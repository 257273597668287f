#include "model/weights.h"

#include <fmt/core.h>

#include <algorithm>

namespace perftally {

std::string level_name(MemoryLevel level) {
  // By PERF_MEM_LVLNUM_*.
  // clang-format off
  constexpr std::array<std::string_view, PT_LEVEL_NUMBER + 1> kNames{
      "", "L1", "L2", "L3", "L4", "L2 miss buffer", "memory-side cache", "L0",
      "uncached", "CXL", "I/O", "cache", "LFB", "RAM", "PMEM", "unknown"};
  // clang-format on
  const auto code = static_cast<std::uint32_t>(level);
  if (kNames[code & PT_LEVEL_NUMBER].empty()) return "unknown";
  return fmt::format("{}{}{}", (code & PT_LEVEL_REMOTE) != 0 ? "remote " : "",
                     kNames[code & PT_LEVEL_NUMBER], (code & PT_LEVEL_MISS) != 0 ? " miss" : "");
}

std::uint64_t Histogram::bucket_min(std::uint32_t index) {
  if (index < PT_BUCKETS_PER_OCTAVE) return index;
  return std::uint64_t{PT_BUCKETS_PER_OCTAVE + index % PT_BUCKETS_PER_OCTAVE}
         << (index / PT_BUCKETS_PER_OCTAVE - 1);
}

std::uint64_t Histogram::bucket_max(std::uint32_t index) {
  return index + 1 == PT_BUCKETS ? UINT64_MAX : bucket_min(index + 1) - 1;
}

void Histogram::add_to_bucket(const Bucket& bucket) {
  auto found = std::ranges::lower_bound(buckets_, bucket.index, {}, &Bucket::index);
  if (found == buckets_.end() || found->index != bucket.index)
    found = buckets_.insert(found, {.index = bucket.index});
  found->count += bucket.count;
}

void Histogram::add_summary(const pt_weight_sum& weights) {
  if (weights.count == 0) return;
  min_ = count_ == 0 ? weights.min : std::min<std::uint64_t>(min_, weights.min);
  max_ = std::max<std::uint64_t>(max_, weights.max);
  count_ += weights.count;
  sum_ += weights.sum;
}

void Histogram::add(std::uint64_t weight) {
  add(pt_bucket_of(weight), {.count = 1, .sum = weight, .min = weight, .max = weight});
}

void Histogram::add(std::uint32_t index, const pt_weight_sum& weights) {
  if (weights.count > 0) add_to_bucket({index, weights.count});
  add_summary(weights);
}

Histogram& Histogram::operator+=(const Histogram& other) {
  for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket);
  add_summary({other.count_, other.sum_, other.min_, other.max_});
  return *this;
}

std::uint64_t Histogram::percentile(unsigned percent) const {
  const std::uint64_t rank = (count_ * percent + 99) / 100;
  if (rank <= 1) return min_;
  if (rank >= count_) return max_;

  auto bucket = buckets_.begin();
  for (std::uint64_t seen = bucket->count; seen < rank; seen += bucket->count) ++bucket;
  const std::uint64_t low = std::max(bucket_min(bucket->index), min_);
  return low + (std::min(bucket_max(bucket->index), max_) - low) / 2;
}

void Weights::add(std::uint64_t word, pt_weight_layout layout) {
  for (std::uint32_t field = 0; field < pt_field_count(layout); ++field)
    fields[field].add(pt_weight_field(word, layout, field));
}

Weights& Weights::operator+=(const Weights& other) {
  for (std::size_t field = 0; field < fields.size(); ++field) fields[field] += other.fields[field];
  return *this;
}

bool Weights::empty() const {
  return std::ranges::all_of(fields, [](const Histogram& field) { return field.count() == 0; });
}

bool Weights::any_measured() const {
  return std::ranges::any_of(fields, [](const Histogram& field) { return field.max() > 0; });
}

}  // namespace perftally
