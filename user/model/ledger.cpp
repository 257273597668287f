#include "model/ledger.h"

namespace perftally {

std::size_t Ledger::IdentityHash::operator()(const Identity& identity) const noexcept {
  static_assert(std::has_unique_object_representations_v<Identity>);
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&identity), sizeof identity});
}

Ledger::Identity Ledger::identify(const Thread& thread, Cpu cpu) const {
  Identity identity;
  if (keys_.thread) {
    identity.owner = raw(thread.serial);
  } else if (keys_.process) {
    identity.owner = thread.process_birth;
    identity.pid = thread.pid;
  }
  if (keys_.comm) identity.comm = thread.comm;
  if (keys_.cpu) identity.cpu = cpu;
  return identity;
}

void Ledger::relabel(Place& place, const Thread& thread) {
  RowLabel& label = rows_.label(place.row);
  if (keys_.show_pid()) label.pid = thread.pid;
  if (keys_.thread) label.tid = thread.tid;

  if (keys_.thread || keys_.comm) {
    label.comm = thread.comm;
  } else if (keys_.process && thread.tid == leader_of(thread.pid) && thread.pid != Pid{0}) {
    label.comm = thread.comm;
    place.named_by_leader = true;
  } else if (keys_.process && !place.named_by_leader) {
    label.comm = thread.process_comm;
  }
}

void Ledger::add(const Thread& thread, Cpu cpu, std::span<const Tally> increments) {
  const Identity identity = identify(thread, cpu);
  const bool gains = !all_empty(increments);
  auto found = places_.find(identity);
  if (found == places_.end()) {
    if (!gains) return;
    const std::size_t row = rows_.append({.id = RowId{++rows_made_}, .cpu = identity.cpu});
    found = places_.emplace(identity, Place{.row = static_cast<std::uint32_t>(row)}).first;
  }

  Place& place = found->second;
  place.gained |= gains;
  relabel(place, thread);
  const std::span<Tally> cells = rows_.cells(place.row);
  for (std::size_t event = 0; event < increments.size(); ++event) cells[event] += increments[event];
}

void Ledger::add_late(const Thread& thread, Cpu cpu, std::span<const Tally> increments) {
  const auto found = places_.find(identify(thread, cpu));
  if (found == places_.end()) return add(thread, cpu, increments);
  const RowLabel label = rows_.label(found->second.row);
  add(thread, cpu, increments);
  rows_.label(found->second.row) = label;
}

Rows Ledger::take_rows() && {
  places_.clear();
  return std::move(rows_);
}

void Ledger::forget_idle_rows() {
  std::erase_if(places_, [](const auto& entry) { return !entry.second.gained; });

  std::vector<bool> wanted(rows_.size());
  for (const auto& [identity, place] : places_) wanted[place.row] = true;
  std::vector<std::uint32_t> new_index(rows_.size());
  std::uint32_t kept = 0;
  for (std::size_t row = 0; row < wanted.size(); ++row)
    if (wanted[row]) new_index[row] = kept++;

  rows_.keep(wanted);
  for (auto& [identity, place] : places_) {
    place.row = new_index[place.row];
    place.gained = false;
  }
}

}  // namespace perftally
