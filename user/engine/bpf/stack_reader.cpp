#include "engine/bpf/stack_reader.h"

#include <algorithm>

#include "base/scope_exit.h"

namespace perftally {

static_assert(PT_MAX_SEGMENTS <= RawStack::kMaxSegments);
static_assert(FrameKind{PT_KERNEL_FRAMES} == FrameKind::kKernel);
static_assert(FrameKind{PT_USER_FRAMES} == FrameKind::kUser);

StackReader::StackReader(TallyProgram& program, Ledger& ledger, const Plan& plan,
                         Symbolizer& symbolizer)
    : program_(program),
      ledger_(ledger),
      events_(plan.events.size()),
      weight_fields_(pt_field_count(plan.weight_layout)),
      has_callers_(plan.stacks.has_callers()),
      sideband_(plan, symbolizer, true) {
  register_rings();
  symbolizer.set_observer(this);
}

void StackReader::register_rings() {
  for (const int fd : sideband_.ring_fds())
    if (registered_rings_.insert(fd).second) program_.add_mapping_ring(fd);
}

void StackReader::watch(Cpu cpu) {
  sideband_.watch(cpu);
  register_rings();
}

StackReader::Entry StackReader::copy(const pt_stack_key& key, std::span<const __u64> frames,
                                     const pt_stack& stack, const Thread& thread) const {
  Entry entry{stack.first_ns, stack.last_ns, thread, Cpu{key.row.cpu}, MemoryLevel{key.level}};
  while (!frames.empty() && frames.back() == 0) frames = frames.first(frames.size() - 1);
  entry.frames.reserve(frames.size());
  for (std::size_t index = 0; index < PT_MAX_SEGMENTS; ++index) {
    const std::size_t length = std::min<std::size_t>(key.segments[index].length, frames.size());
    pt_segment& segment = entry.segments[index] = {.kind = key.segments[index].kind};
    for (const __u64 frame : frames.first(length)) {
      // The stack of a precise event is the kernel's callchain, with PERF_CONTEXT_ markers.
      if (frame >= PERF_CONTEXT_MAX) continue;
      entry.frames.push_back(frame);
      ++segment.length;
    }
    frames = frames.subspan(length);
  }

  if (key.has_weight != 0) entry.weights = std::make_unique<Weights>();
  for (std::size_t field = 0; entry.weights && field < weight_fields_; ++field)
    entry.weights->fields[field].add(key.buckets[field], stack.weights[field]);
  for (std::size_t event = 0; event < events_; ++event)
    if (const pt_share& share = stack.shares[event]; share.samples > 0)
      entry.shares.push_back(
          {event, share.count, share.samples, event == key.event ? entry.weights.get() : nullptr});
  return entry;
}

void StackReader::add(const Entry& entry) {
  std::span<const std::uint64_t> frames = entry.frames;
  RawStack stack;
  for (const pt_segment& segment : entry.segments) {
    stack.add({static_cast<FrameKind>(segment.kind), frames.first(segment.length)});
    frames = frames.subspan(segment.length);
  }
  sideband_.follow_until(entry.first_ns);
  ledger_.add_stack(entry.thread, entry.cpu, entry.level,
                    sideband_.symbolizer().locate(
                        entry.thread.pid, has_callers_ ? stack : stack.leaf(), entry.last_ns),
                    entry.shares);
  // A bank takes milliseconds to process, in which a short-lived program's file could be deleted.
  constexpr std::uint64_t kEntriesPerCollect = 64;
  if (++entries_added_ % kEntriesPerCollect == 0) sideband_.collect();
}

void StackReader::take(unsigned bank, std::uint64_t until_ns, LabelReader& labels) {
  program_.take_stacks(
      bank, [&](const pt_stack_key& key, std::span<const __u64> frames, const pt_stack& stack) {
        if (const auto thread = labels.thread_of(stack.label))
          pending_.push_back(copy(key, frames, stack, *thread));
      });
  sideband_.collect();
  std::ranges::sort(pending_, {}, &Entry::first_ns);
  auto entry = pending_.begin();
  // Even if add() throws, a later call must not add these entries again.
  const ScopeExit erase_added([&] { pending_.erase(pending_.begin(), entry); });
  while (entry != pending_.end() && entry->first_ns <= until_ns) add(*entry++);
  sideband_.follow_until(until_ns);
}

}  // namespace perftally
