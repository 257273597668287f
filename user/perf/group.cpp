#include "perf/group.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <numeric>

namespace perftally {
namespace {

bool has_exited(Tid tid) {
  return !try_open(make_attr(dummy_event(), {}, true), tid, kAnyCpu) && errno == ESRCH;
}

}  // namespace

bool OpenGroup::add(std::size_t index, const Event& event, const perf_event_attr& attr, Tid tid) {
  Fd fd = try_open(attr, tid, cpu_, members_.empty() ? -1 : members_.front().fd.get());
  if (!fd) {
    const int code = errno;
    // A member whose thread exits after the leader was opened gets other errors than ESRCH.
    if (code == ESRCH || (raw(tid) > 0 && has_exited(tid))) return false;
    if (means_unsupported(code) && raw(tid) > 0 && !members_.empty()) throw TornGroup();
    throw open_error(event, attr, tid, cpu_, code);
  }

  std::uint64_t id = 0;
  if (ioctl(fd.get(), PERF_EVENT_IOC_ID, &id) != 0)
    throw system_error("cannot get the id of " + event.name, errno);
  members_.push_back({index, std::move(fd), EventId{id}});
  reading_.emplace_back();
  counts_lost_ = (attr.read_format & PERF_FORMAT_LOST) != 0;
  return true;
}

std::optional<OpenGroup> OpenGroup::open(const Plan& plan, std::span<const std::size_t> events,
                                         const OpenMode& mode, Tid tid, Cpu cpu) {
  OpenGroup group(cpu);
  for (const std::size_t index : events) {
    const Event& event = plan.events[index];
    if (!group.add(index, event, make_attr(event, mode, group.members_.empty()), tid))
      return std::nullopt;
  }
  return group;
}

std::optional<OpenGroup> OpenGroup::open_helper(const perf_event_attr& attr, Tid tid, Cpu cpu) {
  OpenGroup group(cpu);
  group.helper_ = true;
  if (!group.add(0, dummy_event(), attr, tid)) return std::nullopt;
  return group;
}

void OpenGroup::enable() const {
  if (ioctl(members_.front().fd.get(), PERF_EVENT_IOC_ENABLE, 0) != 0)
    throw system_error("cannot start the events", errno);
}

void OpenGroup::disable() const {
  if (ioctl(members_.front().fd.get(), PERF_EVENT_IOC_DISABLE, 0) != 0)
    throw system_error("cannot stop the events", errno);
}

bool OpenGroup::read() {
  // The number of members and the two times, then for each member its count, id and losses.
  constexpr std::size_t kHead = 3;
  const std::size_t stride = counts_lost_ ? 3 : 2;
  std::vector<std::uint64_t> words(kHead + stride * members_.size());
  const auto size = static_cast<ssize_t>(words.size() * sizeof(std::uint64_t));

  // While a thread is being born or is exiting, its copy of the group is not whole.
  constexpr int kAttempts = 2000;
  constexpr useconds_t kPauseUs = 200;
  for (int attempt = 0;; ++attempt) {
    const ssize_t got = ::read(members_.front().fd.get(), words.data(), static_cast<size_t>(size));
    if (got == size) break;
    if (got >= 0 || errno != ECHILD || attempt == kAttempts) return false;
    if (attempt > 2) usleep(kPauseUs);
  }

  lost_records_ = 0;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    const std::size_t at = kHead + stride * member;
    reading_[member] = {words[at], words[1], words[2]};
    if (counts_lost_) lost_records_ += words[at + 2];
  }
  return true;
}

std::vector<std::size_t> indexes_of(const PlannedGroup& group) {
  std::vector<std::size_t> indexes(group.size);
  std::iota(indexes.begin(), indexes.end(), group.first);
  return indexes;
}

}  // namespace perftally
