#include "symbols/jit/jit_watch.h"

#include <algorithm>
#include <bit>

#include "host/tasks.h"
#include "symbols/files/file_search.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxEndedMaps = 256;
// A check takes a few microseconds, so these periods keep polling well below 1% of a CPU.
constexpr std::uint64_t kPeriodNsPerFile = kNsPerMs;
constexpr std::uint64_t kPeriodNsPerProcess = kNsPerMs / 4;
constexpr std::uint64_t kMaxPeriodWithoutFileNs = 2 * kNsPerSecond;
constexpr std::uint64_t kRoomForNewMap = 4096;

}  // namespace

std::shared_ptr<JitMap> JitWatch::find(Pid pid) const {
  const auto found = watched_.find(pid);
  return found == watched_.end() ? nullptr : found->second.map;
}

std::shared_ptr<JitMap> JitWatch::watch(Pid pid, std::span<const Tid> tasks,
                                        std::uint64_t birth_ns) {
  if (std::shared_ptr<JitMap> known = find(pid)) return known;
  if (!budgets_.jit.has_room(kRoomForNewMap)) {
    budgets_.jit.refuse(kRoomForNewMap);
    return nullptr;
  }
  const auto is_stale = [this](const FileStamp& stamp) {
    return std::ranges::any_of(ended_,
                               [&](const FileStamp& it) { return it.same_contents(stamp); });
  };
  Watched& watched = watched_[pid];
  watched.map = std::make_shared<JitMap>(
      PerfMapFile::of_running(pid, tasks, birth_ns),
      JitMap::Options{.is_before_samples = is_before_samples_, .is_stale = is_stale}, budgets_,
      messages_);
  // The map of an exited process is read at its exit record, whose time rules out later writes.
  if (!is_gone(pid)) watched.map->poll();
  watched.since_ns = kernel_now_ns();
  schedule(watched, watched.since_ns);
  return watched.map;
}

// Most processes that map anonymous code never write a map, so they are checked less and less
// often.
void JitWatch::schedule(Watched& watched, std::uint64_t now) {
  std::uint64_t wanted_ns =
      std::max(maps_with_files_ * kPeriodNsPerFile, watched_.size() * kPeriodNsPerProcess);
  if (!watched.map->stamp() && !watched.has_leader_exited)
    wanted_ns =
        std::max(wanted_ns, std::min((now - watched.since_ns) / 8, kMaxPeriodWithoutFileNs));
  // Each period is a multiple of the shorter ones, so that checks share their wake-ups.
  const std::uint64_t period_ns =
      min_period_ns_ * std::bit_floor(std::max<std::uint64_t>(wanted_ns / min_period_ns_, 1));
  watched.next_look_ns = (now / period_ns + 1) * period_ns;
  next_poll_ns_ = std::min(next_poll_ns_, watched.next_look_ns);
}

void JitWatch::read_last_lines(JitMap& map) {
  map.update();
  if (!map.stamp() || (!ended_.empty() && ended_.back() == *map.stamp())) return;
  ended_.push_back(*map.stamp());
  if (ended_.size() > kMaxEndedMaps) ended_.pop_front();
}

// The exit of another thread may follow, so the map is closed only by the next poll.
void JitWatch::note_exit(const Record& record) {
  const auto found = watched_.find(record.pid);
  if (found == watched_.end()) return;
  Watched& watched = found->second;
  watched.has_leader_exited |= record.tid == leader_of(record.pid);
  if (!watched.has_leader_exited) return;
  if (threads_of(record.pid).size() > 1)
    watched.map->clear_end();
  else
    watched.map->set_end(record.time_ns);
  read_last_lines(*watched.map);
  schedule(watched, kernel_now_ns());
}

void JitWatch::end(Pid pid, std::uint64_t time_ns) {
  const auto ended = watched_.extract(pid);
  if (!ended) return;
  JitMap& map = *ended.mapped().map;
  if (!map.has_end()) {
    map.set_end(time_ns);
    read_last_lines(map);
  }
  map.close();
}

void JitWatch::forget_all() {
  for (const auto& [pid, watched] : std::exchange(watched_, {})) {
    watched.map->poll();
    watched.map->close();
  }
}

void JitWatch::poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_look) {
  if (next_poll_ns_ > due_ns) return;
  next_poll_ns_ = UINT64_MAX;
  maps_with_files_ = static_cast<std::size_t>(std::ranges::count_if(
      watched_, [](const auto& item) { return item.second.map->stamp().has_value(); }));
  const std::uint64_t now = kernel_now_ns();
  std::vector<Pid> gone;
  for (auto& [pid, watched] : watched_) {
    if (watched.next_look_ns > due_ns) {
      next_poll_ns_ = std::min(next_poll_ns_, watched.next_look_ns);
    } else if (watched.has_leader_exited ? threads_of(pid).size() <= 1 : is_gone(pid)) {
      gone.push_back(pid);
    } else {
      before_look(pid);
      watched.map->poll();
      schedule(watched, now);
    }
  }
  for (const Pid pid : gone) end(pid, kernel_now_ns());
}

}  // namespace perftally
