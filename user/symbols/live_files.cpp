#include "symbols/live_files.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/clock.h"
#include "symbols/file_search.h"
#include "symbols/mappings.h"

namespace perftally {
namespace {

// Copying more would keep the rings waiting, and may well be for nothing.
constexpr std::uint64_t kMaxBytesCopiedAtOnce = 16 << 20;
constexpr std::size_t kFewestEntriesToSweep = 256;
constexpr std::uint64_t kRoomForNewFile = 16 << 10;
// A check takes some microseconds for each file.
constexpr std::uint64_t kCheckPeriodNsPerFile = 5 * kNsPerMs;
constexpr std::uint64_t kMinCheckPeriodNs = 100 * kNsPerMs;
constexpr std::uint64_t kMaxCheckPeriodNs = 3 * kNsPerSecond;

class OwnVdso : public BinarySource {
 public:
  std::optional<ElfFile> open() override { return ElfFile::own_vdso(); }
};

std::optional<ElfFile> open_duplicate(const Fd& fd) {
  if (!fd) return std::nullopt;
  return ElfFile::open(
      checked_fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "cannot read a mapped file"));
}

}  // namespace

class LiveFiles::Held : public BinarySource {
 public:
  Held(FoundFile found, const MappingRecord& mapping, std::uint64_t mapped_ns, Pid pid)
      : found_(std::move(found)),
        path_(plain_path(mapping)),
        link_(link_to_mapped_file(leader_of(pid), mapping)),
        mapped_ns_(mapped_ns),
        checked_ns_(kernel_now_ns()),
        stamp_(found_.stamp),
        is_in_container_(found_.root) {
    if (const std::optional<ElfFile> file = open_duplicate(found_.file)) {
      is_elf_ = true;
      build_id_ = file->build_id();
    }
  }

  std::optional<ElfFile> open() override {
    if (found_.file) return if_this_version(open_duplicate(found_.file));
    for (const std::string* path : {&path_, &link_})
      if (auto file = if_this_version(ElfFile::open(open_regular(*path)))) return file;
    return std::nullopt;
  }

  void close() { found_ = {}; }

  bool is_still_mapped() const {
    std::error_code error;
    return std::filesystem::read_symlink(link_, error).native() == path_of(found_.file.get());
  }

  bool is_at_its_path() const {
    const std::optional<FileStamp> there = stamp_at(path_);
    return there && there->same_file(stamp_);
  }

  std::string expected_id() const override { return build_id_; }
  std::string version() const override {
    return fmt::format("{} {} {} {}", stamp_.device, stamp_.inode, stamp_.size, stamp_.written_ns);
  }
  int root() const override {
    if (found_.root) return found_.root.get();
    return is_in_container_ ? DebugSearch::kClosedRoot : DebugSearch::kOurRoot;
  }

  bool is_elf() const { return is_elf_; }
  const FoundFile& found() const { return found_; }
  const FileStamp& stamp() const { return stamp_; }

  // Whether the inode held this version at that time.
  bool was_current_at(std::uint64_t time_ns) {
    if (stamp_.touched_ns > wall_time_of(time_ns)) return false;
    if (time_ns < mapped_ns_) return is_surely_before(stamp_.touched_ns, time_ns);
    if (time_ns <= checked_ns_) return true;
    if (found_.file) return confirm_version(found_.file);
    const std::uint64_t now = kernel_now_ns();
    const std::optional<FileStamp> there = stamp_at(path_);
    if (!there || !is_untouched(*there)) return false;
    checked_ns_ = now;
    return true;
  }

  // Whether the open file is this version. If so, it has been ever since the last check.
  bool confirm_version(const Fd& fd) {
    const std::uint64_t now = kernel_now_ns();
    const FileStamp stamp = stamp_of(fd.get());
    if (!stamp.same_contents(stamp_)) return false;
    // The number of an inode that is not held open may have been given out again.
    const bool can_tell = !build_id_.empty() || (stamp.is_deleted && found_.file);
    const bool is_same =
        is_elf_ ? is_untouched(stamp) || (can_tell && if_this_version(open_duplicate(fd)))
                : !open_duplicate(fd);
    if (is_same) checked_ns_ = now;
    return is_same;
  }

 private:
  std::optional<ElfFile> if_this_version(std::optional<ElfFile> file) const {
    if (!file || !stamp_of(file->fd()).same_contents(stamp_) || file->build_id() != build_id_)
      return std::nullopt;
    return file;
  }

  // Until its time is surely past, a second write may leave the file's times as they are.
  bool is_untouched(const FileStamp& now) const {
    return now.same_contents(stamp_) && now.touched_ns == stamp_.touched_ns &&
           is_surely_before(stamp_.touched_ns, checked_ns_);
  }

  FoundFile found_;
  std::string path_;
  std::string link_;
  std::uint64_t mapped_ns_;
  std::uint64_t checked_ns_;
  FileStamp stamp_;
  bool is_in_container_;
  bool is_elf_ = false;
  std::string build_id_;
};

LiveFiles::LiveFiles(const Naming& naming, MemoryBudgets& budgets)
    : naming_(naming),
      budgets_(budgets),
      unlisted_(std::make_shared<Binary>("[unlisted]", naming, budgets)),
      vdso_(std::make_shared<Binary>("[vdso]", naming, budgets, std::make_shared<OwnVdso>())) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  // A file of a container takes a second descriptor, for its root.
  max_open_files_ = limit.rlim_cur / 8;
}

LiveFiles::~LiveFiles() = default;

std::shared_ptr<Binary> LiveFiles::binary_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                             Pid pid, std::span<const Tid> tasks) {
  switch (kind_of(mapping)) {
    case MappingKind::kAnonymous:
      return nullptr;
    case MappingKind::kVdso:
      if (may_be_own_vdso(mapping)) return vdso_;
      [[fallthrough]];
    case MappingKind::kSpecial: {
      std::shared_ptr<Binary>& special = specials_[mapping.path];
      if (!special) special = std::make_shared<Binary>(mapping.path, naming_, budgets_);
      return special;
    }
    default:
      return file_of(mapping, time_ns, pid, tasks);
  }
}

std::shared_ptr<Binary> LiveFiles::nameless(const std::string& path) {
  if (budgets_.files.has_room(kRoomForNewFile))
    return std::make_shared<Binary>(path, naming_, budgets_);
  budgets_.files.refuse(kRoomForNewFile);
  return unlisted_;
}

std::shared_ptr<Binary> LiveFiles::file_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                           Pid pid, std::span<const Tid> tasks) {
  if (entries_.size() >= std::max(sweep_at_, kFewestEntriesToSweep)) sweep();
  const std::string path = plain_path(mapping);
  const Key key{mapping.inode, mapping.major, mapping.minor, path};
  const bool has_room = budgets_.files.has_room(kRoomForNewFile);
  if (!has_room && !entries_.contains(key)) return nameless(path);
  Entry& entry = entries_[key];
  entry.is_recent = true;
  const auto result = [&] {
    const bool is_elf = entry.held && entry.held->is_elf();
    return is_elf || kind_of(mapping) == MappingKind::kFile ? entry.binary : nullptr;
  };
  const bool is_current = entry.held && entry.held->was_current_at(time_ns);
  if (is_current && is_on_mapped_device(entry.held->stamp(), mapping)) return result();

  FoundFile found = find_mapped_file(mapping, time_ns, tasks);
  // Only an ELF file has names to lend.
  const auto is_right = [&](const Held& version, const FoundFile& file) {
    return !version.is_elf() || is_still_as_mapped(file, mapping, time_ns, tasks.front());
  };
  std::shared_ptr<Held> held;
  if (found && entry.held && entry.held->confirm_version(found.file)) {
    if (is_current || is_right(*entry.held, found)) return result();
  } else if (found && has_room) {
    held = std::make_shared<Held>(std::move(found), mapping, time_ns, pid);
    if (!is_right(*held, held->found())) held.reset();
  }
  if (!held) {
    if (entry.held && !is_current)
      return kind_of(mapping) == MappingKind::kFile ? nameless(path) : nullptr;
    if (!entry.binary) entry = {nameless(path), nullptr, time_ns};
    return result();
  }
  // Earlier mappings, whose file was not found, get their names too if it is older than they are.
  if (entry.held || !entry.binary ||
      !is_surely_before(held->stamp().touched_ns, entry.first_mapped_ns))
    entry = {std::make_shared<Binary>(path, naming_, budgets_), nullptr, time_ns};
  entry.held = std::move(held);
  entry.binary->set_source(entry.held);
  if (prefers_excerpts_) entry.binary->prefer_excerpts();
  copy_or_keep_open(pid, {entry.binary, entry.held});
  return result();
}

bool LiveFiles::copy(const OpenFile& file, std::uint64_t max_bytes) const {
  return file.binary->copy_tables({.with_frame_rules = copies_frame_rules_,
                                   .is_last_chance = !file.held->is_at_its_path(),
                                   .max_bytes = max_bytes});
}

void LiveFiles::copy_or_keep_open(Pid pid, const OpenFile& file) {
  const FoundFile& found = file.held->found();
  const bool may_stay_open = open_files_.size() < max_open_files_ &&
                             has_spare_descriptors(found.root ? found.root : found.file);
  if (!file.held->is_elf()) return file.held->close();
  if (!may_stay_open) {
    copy(file, UINT64_MAX);
    return file.held->close();
  }
  if (copies_ && copy(file, kMaxBytesCopiedAtOnce)) return file.held->close();
  // Or a process that loads and drops one large file after another could have many kept alive.
  if (copies_) release_if(pid, [](const Held& held) { return !held.is_still_mapped(); });
  if (open_files_.empty()) next_poll_ns_ = kernel_now_ns() + kMinCheckPeriodNs;
  open_files_.emplace(pid, file);
}

void LiveFiles::release_if(std::optional<Pid> pid,
                           const std::function<bool(const Held&)>& is_done) {
  auto [next, end] =
      pid ? open_files_.equal_range(*pid) : std::pair(open_files_.begin(), open_files_.end());
  while (next != end) {
    if (!is_done(*next->second.held)) {
      ++next;
      continue;
    }
    copy(next->second, UINT64_MAX);
    next->second.held->close();
    next = open_files_.erase(next);
  }
}

void LiveFiles::release(Pid pid) {
  release_if(pid, [](const Held&) { return true; });
}

void LiveFiles::close_all() {
  for (const auto& [pid, file] : std::exchange(open_files_, {})) file.held->close();
}

void LiveFiles::poll(std::uint64_t due_ns) {
  if (next_poll_ns() > due_ns) return;
  release_if(std::nullopt, [](const Held& held) { return !held.is_still_mapped(); });
  next_poll_ns_ =
      kernel_now_ns() + std::clamp<std::uint64_t>(open_files_.size() * kCheckPeriodNsPerFile,
                                                  kMinCheckPeriodNs, kMaxCheckPeriodNs);
}

void LiveFiles::sweep(const std::function<bool(const Binary&)>& is_sampled) {
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    const bool has_places = is_sampled && is_sampled(*entry.binary);
    return !entry.is_recent && entry.binary.use_count() == (has_places ? 2 : 1);
  });
  for (auto& item : entries_) item.second.is_recent = false;
  sweep_at_ = entries_.size() + kFewestEntriesToSweep;
}

}  // namespace perftally
