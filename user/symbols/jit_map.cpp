#include "symbols/jit_map.h"

#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/strings.h"

namespace perftally {
namespace {

constexpr std::uint64_t kLargestMap = 1 << 30;
// No line can be longer.
constexpr std::size_t kMapBlockBytes = 1 << 20;
constexpr std::size_t kTailBytes = 256;

std::string process_file(Tid thread, std::string_view name) {
  constexpr std::size_t kMostBytes = 1 << 14;
  const Fd file(open(fmt::format("/proc/{}/{}", raw(thread), name).c_str(), O_RDONLY | O_CLOEXEC));
  return read_at(file.get(), 0, kMostBytes);
}

std::optional<std::uint64_t> last_number_of(std::string_view status, std::string_view field) {
  const std::size_t start = status.find(field);
  if (start == std::string_view::npos) return std::nullopt;
  status.remove_prefix(start + 1);
  return parse_digits(split(status.substr(0, status.find('\n')), "\t").back(), 10);
}

// By the wall clock, and early rather than late.
std::optional<std::int64_t> start_of(Pid pid) {
  constexpr std::size_t kStartField = 19;
  const std::string stat = process_file(leader_of(pid), "stat");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
  if (fields.size() <= kStartField) return std::nullopt;
  const std::uint64_t tick_ns = kNsPerSecond / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
  const std::uint64_t start_ns = parse_digits(fields[kStartField], 10).value_or(0) * tick_ns;
  const std::uint64_t now = kernel_now_ns();
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  const std::uint64_t up_ns =
      static_cast<std::uint64_t>(up.tv_sec) * kNsPerSecond + static_cast<std::uint64_t>(up.tv_nsec);
  // The times of files lag by up to a tick.
  return wall_time_of(now - (up_ns - start_ns) - tick_ns);
}

Fd temporary_folder_of(Tid thread) {
  const Fd root(open(fmt::format("/proc/{}/root", raw(thread)).c_str(), O_PATH | O_CLOEXEC));
  open_how how{.flags = O_PATH | O_CLOEXEC | O_DIRECTORY, .resolve = RESOLVE_IN_ROOT};
  if (Fd folder{static_cast<int>(syscall(SYS_openat2, root.get(), "tmp", &how, sizeof how))})
    return folder;
  return Fd(openat(root.get(), "tmp", O_PATH | O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW));
}

std::optional<std::uint64_t> take_hexadecimal(std::string_view& line) {
  line = trim(line);
  std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(word.size());
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  return parse_digits(word, 16);
}

}  // namespace

std::shared_ptr<JitMap> JitMap::of_running(Pid pid, Tid thread, const Messages& messages) {
  auto map = std::make_shared<JitMap>(messages);
  const std::string status = process_file(thread, "status");
  const auto user = last_number_of(status, "\nUid:");
  const auto start = start_of(pid);
  Fd folder = temporary_folder_of(thread);
  if (!user || !start || !folder) return map;
  const Fd ours(open("/tmp", O_PATH | O_CLOEXEC));
  if (!stamp_of(folder.get()).same_file(stamp_of(ours.get()))) map->folder_ = std::move(folder);
  map->file_name_ = fmt::format(
      "perf-{}.map", last_number_of(status, "\nNStgid:").value_or(std::uint64_t(raw(pid))));
  map->user_ = static_cast<std::uint32_t>(*user);
  map->earliest_ns_ = *start;
  map->hold();
  return map;
}

std::shared_ptr<JitMap> JitMap::of_recorded(Pid pid, const Messages& messages) {
  auto map = std::make_shared<JitMap>(messages);
  map->file_name_ = fmt::format("perf-{}.map", raw(pid));
  map->user_ = geteuid();
  return map;
}

void JitMap::hold() {
  if (file_name_.empty()) return;
  Fd file = folder_ ? open_regular(file_name_, folder_.get(), false)
                    : open_regular("/tmp/" + file_name_, AT_FDCWD, false);
  if (!file) return;
  const FileStamp stamp = stamp_of(file.get());
  if (stamp.written_ns > latest_ns_ || stamp.same_file(stamp_of(file_.get()))) return;
  file_ = std::move(file);
  names_ = {};
  bytes_read_ = 0;
  tail_.clear();
}

void JitMap::set_end(std::uint64_t time_ns) {
  latest_ns_ = wall_time_of(time_ns + kNsPerSecond);
}

void JitMap::refuse(std::string_view reason) {
  if (std::exchange(has_warned_, true)) return;
  messages_.warn(fmt::format("JIT code has no names from /tmp/{}: {}", file_name_, reason));
}

void JitMap::add_line(std::string_view line) {
  const auto start = take_hexadecimal(line);
  const auto size = take_hexadecimal(line);
  line = trim(line);
  if (start && size && !line.empty())
    names_.assign(*start, *start + *size, {std::string(line), *start, *size});
}

void JitMap::read_news() {
  const FileStamp stamp = stamp_of(file_.get());
  if (stamp.written_ns < earliest_ns_ || stamp.written_ns > latest_ns_) return;
  if (stamp.owner != 0 && stamp.owner != user_)
    return refuse(fmt::format("it must belong to root or to user {}", user_));
  if (stamp.size > kLargestMap) return refuse("it is larger than 1 GiB");
  if (stamp.size > kMapBlockBytes && !stores_at_least(file_.get(), stamp.size - kMapBlockBytes))
    return refuse("it has holes");
  if (read_at(file_.get(), bytes_read_ - tail_.size(), tail_.size()) != tail_) {
    names_ = {};
    bytes_read_ = 0;
    tail_.clear();
  }
  bool is_in_long_line = false;
  for (std::uint64_t at = bytes_read_; at < stamp.size;) {
    const std::string block = read_at(file_.get(), at, std::min(kMapBlockBytes, stamp.size - at));
    const std::size_t whole = block.rfind('\n') + 1;
    if (whole == 0 && block.size() == kMapBlockBytes) {
      is_in_long_line = true;
      at += block.size();
      continue;
    }
    if (whole == 0) {
      // A buffered writer stops at a multiple of 4 KiB, in the middle of a name.
      if (!is_in_long_line && stamp.size % 4096 != 0) add_line(block);
      return;
    }
    const std::size_t first = std::exchange(is_in_long_line, false) ? block.find('\n') : 0;
    for (const auto line : split(std::string_view(block).substr(first, whole - first), "\n"))
      add_line(line);
    bytes_read_ = at += whole;
    tail_ = block.substr(whole - std::min(whole, kTailBytes), std::min(whole, kTailBytes));
  }
}

void JitMap::update() {
  hold();
  if (file_) read_news();
}

// CPython 3.12 and 3.13 give each function a copy of this, whose size tells it from the later one
// with a frame pointer: [endbr64;] sub $8,%rsp; call *%rcx; add $8,%rsp; ret
unsigned JitMap::frame_bytes_at(std::uint64_t address) const {
  constexpr std::uint64_t kBytes = 11;
  constexpr std::uint64_t kEndbrBytes = 4;
  constexpr std::uint64_t kBytesFromCall = 7;
  const Entry* entry = names_.find(address);
  if (entry == nullptr || !entry->name.starts_with("py::")) return 0;
  if (entry->size != kBytes && entry->size != kBytes + kEndbrBytes) return 0;
  const std::uint64_t left = entry->start + entry->size - address;
  return left > 1 && left <= kBytesFromCall ? 16 : 8;
}

std::vector<Location> JitMap::name(std::span<const std::uint64_t> addresses, CodeDraft& draft) {
  update();
  const ModuleId module = draft.code.add_module({Module::Kind::kJit, "[jit]"});
  std::vector<Location> locations;
  for (const std::uint64_t address : addresses) {
    const Entry* entry = names_.find(address);
    locations.push_back(draft.location(module, address, entry != nullptr ? entry->name : ""));
  }
  return locations;
}

}  // namespace perftally
