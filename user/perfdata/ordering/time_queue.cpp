#include "perfdata/ordering/time_queue.h"

#include <tuple>

namespace perftally {
namespace {

using QueueLabel = TimeQueue::Label;

constexpr std::size_t kMaxItemBytes = sizeof(QueueLabel) + UINT16_MAX;
constexpr std::size_t kRunBuffer = 2 * kMaxItemBytes;

QueueLabel label_of(Bytes item) {
  QueueLabel label;
  std::memcpy(&label, item.data(), sizeof label);
  return label;
}

Bytes first_item(Bytes items) {
  return items.first(sizeof(QueueLabel) + label_of(items).size);
}

bool deliver_item(Bytes item, const TimeQueue::Take& take) {
  return take(label_of(item), item.subspan(sizeof(QueueLabel)));
}

constexpr auto kIsEarlier = [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; };

// Merges two adjacent sorted ranges, touching only the part where they overlap in time.
template <class Iterator>
void merge_neighbours(Iterator first, Iterator middle, Iterator last) {
  if (first == middle || middle == last) return;
  first = std::upper_bound(first, middle, *middle, kIsEarlier);
  last = std::lower_bound(middle, last, middle[-1], kIsEarlier);
  std::inplace_merge(first, middle, last, kIsEarlier);
}

// A natural merge sort. It is stable, and fast here because a perf round has one sorted run per
// ring buffer.
template <class Iterator>
void sort_runs(Iterator first, Iterator last) {
  std::vector<Iterator> bounds{first};
  while (bounds.back() != last)
    bounds.push_back(std::is_sorted_until(bounds.back(), last, kIsEarlier));
  const std::size_t runs = bounds.size() - 1;
  for (std::size_t width = 1; width < runs; width *= 2)
    for (std::size_t at = 0; at + width < runs; at += 2 * width)
      merge_neighbours(bounds[at], bounds[at + width], bounds[std::min(at + 2 * width, runs)]);
}

}  // namespace

TimeQueue::TimeQueue(std::size_t memory)
    : memory_(memory), items_(new std::byte[memory + kMaxItemBytes]) {}

bool TimeQueue::is_later(const Run& a, const Run& b) {
  return std::tie(a.time_ns, a.begin) > std::tie(b.time_ns, b.begin);
}

Bytes TimeQueue::item_at(const Entry& entry) const {
  return first_item(Bytes(items_.get(), used_).subspan(entry.at));
}

void TimeQueue::sort() {
  const auto unsorted = entries_.begin() + static_cast<std::ptrdiff_t>(sorted_);
  sort_runs(unsorted, entries_.end());
  merge_neighbours(entries_.begin(), unsorted, entries_.end());
  sorted_ = entries_.size();
}

void TimeQueue::spill() {
  sort();
  if (!file_) file_.emplace();
  const std::uint64_t begin = file_->size();
  std::string piece;
  for (const Entry& entry : entries_) {
    piece += as_text(item_at(entry));
    if (piece.size() < kRunBuffer && &entry != &entries_.back()) continue;
    file_->append(piece);
    piece.clear();
  }
  runs_.push_back({entries_.front().time_ns, begin, begin, file_->size()});
  std::push_heap(runs_.begin(), runs_.end(), is_later);
  bytes_on_disk_ += file_->size() - begin;
  erase_first(entries_.size());
}

Bytes TimeQueue::head_of(Run& run) {
  const std::size_t held = run.buffer.size() - run.at;
  if (held < std::min<std::uint64_t>(kMaxItemBytes, run.end - run.next)) {
    run.buffer.resize(std::min<std::uint64_t>(kRunBuffer, run.end - run.next));
    file_->read(run.next, run.buffer);
    run.at = 0;
  }
  return first_item(Bytes(run.buffer).subspan(run.at));
}

bool TimeQueue::take_from_disk(const Take& take) {
  std::pop_heap(runs_.begin(), runs_.end(), is_later);
  Run& run = runs_.back();
  const Bytes item = head_of(run);
  const bool has_more = deliver_item(item, take);
  run.at += item.size();
  run.next += item.size();
  bytes_on_disk_ -= item.size();
  if (run.next == run.end) {
    file_->discard(run.begin, run.end - run.begin);
    runs_.pop_back();
  } else {
    run.time_ns = label_of(head_of(run)).time_ns;
    std::push_heap(runs_.begin(), runs_.end(), is_later);
  }
  return has_more;
}

// The drained records mostly arrived first, so this frees the front of the buffer. Later calls free
// any remaining holes.
void TimeQueue::erase_first(std::size_t count) {
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(count));
  std::size_t unused = used_;
  for (const Entry& entry : entries_) unused = std::min(unused, entry.at);
  for (Entry& entry : entries_) entry.at -= unused;
  kept_ = used_ -= unused;
  if (unused > 0) std::memmove(items_.get(), &items_[unused], used_);
  sorted_ = entries_.size();
}

[[gnu::flatten]] void TimeQueue::drain(std::uint64_t time_ns, const Take& take) {
  sort();
  std::size_t taken = 0;
  for (bool has_more = true; has_more;) {
    const bool in_memory = taken < entries_.size() && entries_[taken].time_ns <= time_ns;
    if (!runs_.empty() && runs_.front().time_ns <= (in_memory ? entries_[taken].time_ns : time_ns))
      has_more = take_from_disk(take);
    else
      has_more = in_memory && deliver_item(item_at(entries_[taken++]), take);
  }
  erase_first(taken);
}

double TimeQueue::fraction_on_disk() const {
  return static_cast<double>(bytes_on_disk_) /
         static_cast<double>(std::max<std::uint64_t>(pushed_bytes_, 1));
}

}  // namespace perftally
