#include "model/ledger.h"

#include <algorithm>

namespace perftally {
namespace {

constexpr std::string_view kOverflowName = "[other]";

}  // namespace

std::size_t Ledger::IdentityHash::operator()(const Identity& identity) const noexcept {
  static_assert(std::has_unique_object_representations_v<PlainIdentity>);
  const PlainIdentity& plain = identity;
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&plain), sizeof plain}) ^
         identity.cgroup.hash();
}

Ledger::Identity Ledger::identify(const Thread& thread, const Place& place,
                                  MemoryLevel level) const {
  Identity identity{{.place = place.under(keys_)}};
  if (keys_.thread) {
    identity.owner = raw(thread.serial);
  } else if (keys_.process) {
    identity.owner = thread.process_birth;
    identity.pid = thread.pid;
  }
  if (keys_.comm) identity.comm = thread.comm;
  if (keys_.cgroup) identity.cgroup = thread.cgroup;
  if (keys_.mem) identity.level = raw(level);
  return identity;
}

Ledger::Identity Ledger::within_limit(Identity identity) const {
  if (entries_.size() < max_rows_ - max_rows_ / 4 || entries_.contains(identity)) return identity;
  if (keys_.comm) {
    identity.comm = {};
    identity.overflow = Overflow::kNames;
  }
  if (entries_.size() < max_rows_ || entries_.contains(identity)) return identity;
  static const CgroupPath overflow_cgroup(kOverflowName);
  return {{.place = identity.place, .level = identity.level, .overflow = Overflow::kTasks},
          keys_.cgroup ? overflow_cgroup : CgroupPath()};
}

Ledger::Entry& Ledger::gaining(const Identity& wanted, const Thread& thread) {
  const Identity identity = within_limit(wanted);
  const auto [found, is_new] = entries_.try_emplace(identity);
  Entry& entry = found->second;
  if (is_new) {
    try {
      entry.row = static_cast<std::uint32_t>(
          rows_.append({.id = RowId{++rows_made_},
                        .place = identity.place,
                        .level = static_cast<MemoryLevel>(identity.level),
                        .cgroup = identity.cgroup}));
    } catch (...) {
      entries_.erase(found);  // The entry would otherwise point at row 0.
      throw;
    }
    entry.overflow = identity.overflow;
    if (entry.overflow != Overflow::kNone) {
      RowLabel& label = rows_.label(entry.row);
      label.is_overflow = true;
      if (keys_.show_comm()) label.comm = Comm(kOverflowName);
    }
    relabel(entry, thread);
  }
  entry.gained = true;
  return entry;
}

void Ledger::relabel(Entry& entry, const Thread& thread) {
  if (entry.overflow == Overflow::kTasks) return;
  RowLabel& label = rows_.label(entry.row);
  if (keys_.show_pid()) {
    label.pid = thread.pid;
    label.process_birth = thread.process_birth;
  }
  if (keys_.thread) label.tid = thread.tid;
  if (entry.overflow == Overflow::kNames) return;

  if (keys_.thread || keys_.comm) {
    label.comm = thread.comm;
  } else if (keys_.process && thread.tid == leader_of(thread.pid) && thread.pid != Pid{0}) {
    label.comm = thread.comm;
    entry.named_by_leader = true;
  } else if (keys_.process && !entry.named_by_leader) {
    label.comm = thread.process_comm;
  }
}

void Ledger::widen(std::size_t events) {
  if (events > rows_.columns()) rows_.widen(std::max(events, 2 * rows_.columns()));
}

void Ledger::add(const Thread& thread, Cpu cpu, std::span<const Tally> increments) {
  const Identity identity = identify(thread, place_of(cpu));
  if (keys_.mem || all_empty(increments)) {
    if (const auto found = entries_.find(identity); found != entries_.end())
      relabel(found->second, thread);
    return;
  }
  Entry& entry = gaining(identity, thread);
  const std::span<Tally> cells = rows_.cells(entry.row);
  for (std::size_t event = 0; event < increments.size(); ++event) cells[event] += increments[event];
  relabel(entry, thread);
}

std::span<Tally> Ledger::cells_of(const Thread& thread, Cpu cpu) {
  if (!keys_.need_cpu()) cpu = kAnyCpu;
  Recent& recent =
      recent_[(raw(thread.serial) + 7 * static_cast<std::uint64_t>(cpu)) % recent_.size()];
  if (recent.entry == nullptr || recent.cpu != cpu || recent.thread != thread) {
    recent = {thread, cpu, &gaining(identify(thread, place_of(cpu)), thread)};
    relabel(*recent.entry, thread);
  }
  return rows_.cells(recent.entry->row);
}

void Ledger::add_sample(const Thread& thread, Cpu cpu, std::size_t event, std::uint64_t count) {
  if (keys_.mem) return;
  Tally& cell = cells_of(thread, cpu)[event];
  cell.count += count;
  ++cell.samples;
}

void Ledger::add_late(const Thread& thread, Cpu cpu, std::size_t event, const Tally& increment) {
  if (keys_.mem || increment.empty()) return;
  rows_.cells(gaining(identify(thread, place_of(cpu)), thread).row)[event] += increment;
}

void Ledger::add_at(const Place& place, std::size_t event, const Tally& increment) {
  if (keys_.need_task() || keys_.mem || increment.empty()) return;
  rows_.cells(gaining(identify({}, place), {}).row)[event] += increment;
}

void Ledger::add_weights(const Thread& thread, Cpu cpu, std::size_t event, MemoryLevel level,
                         const Weights& weights, const Tally& sampled) {
  Entry& entry = gaining(identify(thread, place_of(cpu), level), thread);
  if (keys_.mem) {
    rows_.cells(entry.row)[event] += sampled;
    relabel(entry, thread);
  }
  weights_.cells[{rows_.label(entry.row).id, event}] += weights;
  weights_.events[event].by_level[level] += weights;
}

void Ledger::add_total_weights(std::size_t event, const Weights& weights) {
  weights_.events[event].all += weights;
}

void Ledger::add_stack(const Thread& thread, Cpu cpu, MemoryLevel level,
                       std::span<const LocationId> locations, std::span<const StackShare> shares) {
  std::optional<StackId> stack;
  RowId row{};
  for (const StackShare& share : shares) {
    if (keys_.mem && share.weights == nullptr) continue;
    if (!stack) {
      stack = stacks_.admit(locations);
      if (!stack) {
        lost_stacks_ += share.samples;
        return;
      }
      row = rows_.label(gaining(identify(thread, place_of(cpu), level), thread).row).id;
    }
    stacks_.add(row, *stack, share);
  }
}

std::shared_ptr<Profile> Ledger::take_profile(Code code, bool has_callers) {
  auto profile = std::make_shared<Profile>(stacks_.take(std::move(code)));
  profile->has_callers = has_callers;
  return profile;
}

Rows Ledger::take_rows() && {
  recent_ = {};
  entries_.clear();
  return std::move(rows_);
}

void Ledger::forget_idle_rows(std::span<const RowId> kept) {
  recent_ = {};
  std::erase_if(entries_, [&](const auto& item) {
    return !item.second.gained &&
           !std::binary_search(kept.begin(), kept.end(), rows_.label(item.second.row).id);
  });

  std::vector<bool> wanted(rows_.size());
  for (const auto& [identity, entry] : entries_) wanted[entry.row] = true;
  std::vector<std::uint32_t> new_index(rows_.size());
  std::uint32_t next = 0;
  for (std::size_t row = 0; row < wanted.size(); ++row)
    if (wanted[row]) new_index[row] = next++;

  rows_.keep(wanted);
  for (auto& [identity, entry] : entries_) {
    entry.row = new_index[entry.row];
    entry.gained = false;
  }
}

}  // namespace perftally
