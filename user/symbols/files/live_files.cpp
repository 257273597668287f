#include "symbols/files/live_files.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/clock.h"
#include "symbols/files/file_search.h"
#include "symbols/process/mappings.h"

namespace perftally {
namespace {

// Copying more would delay the draining of the ring buffers, and may well be unnecessary.
constexpr std::uint64_t kMaxBytesCopiedAtOnce = 64 << 20;
// For the files that are already mapped when a run begins: beyond this total, only small tables are
// copied.
constexpr std::uint64_t kMaxBytesCopiedAtStart = 32 << 20;
constexpr std::uint64_t kSmallTableBytes = 1 << 20;
constexpr std::uint64_t kMaxOpenDeletedBytes = 256 << 20;
constexpr std::size_t kMaxOtherMappings = 8;
constexpr std::size_t kMinEntriesToSweep = 256;
constexpr std::uint64_t kNewFileBytes = 16 << 10;
// A check takes some microseconds for each file.
constexpr std::uint64_t kCheckPeriodNsPerFile = 5 * kNsPerMs;
constexpr std::uint64_t kMinCheckPeriodNs = 100 * kNsPerMs;
constexpr std::uint64_t kMaxCheckPeriodNs = 3 * kNsPerSecond;

class OwnVdso : public BinaryOpener {
 public:
  std::optional<ElfFile> open() override { return ElfFile::own_vdso(); }
};

std::optional<ElfFile> open_duplicate(const Fd& fd) {
  if (!fd) return std::nullopt;
  return ElfFile::open(
      checked_fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "cannot read a mapped file"));
}

}  // namespace

// The address range at which a process has a file mapped.
struct LiveFiles::MappedRange {
  MappedRange(Pid process, const MappingRecord& mapping)
      : pid(process), start(mapping.start), size(mapping.size) {}

  std::string link() const {
    return link_to_mapped_file(leader_of(pid), {.start = start, .size = size});
  }

  Pid pid;
  std::uint64_t start;
  std::uint64_t size;
};

// One version of a mapped file. It may hold the file open, or open it again by its path.
class LiveFiles::FileVersion : public BinaryOpener {
 public:
  FileVersion(FoundFile found, const MappingRecord& mapping, std::uint64_t mapped_ns, Pid pid)
      : found_(std::move(found)),
        path_(plain_path(mapping)),
        range_(pid, mapping),
        mapped_inode_(mapping.inode),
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
    for (const std::string& path : {path_, range_.link()})
      if (auto file = if_this_version(ElfFile::open(open_regular(path)))) return file;
    return std::nullopt;
  }

  void close() { found_ = {}; }

  // `found` must be this version.
  void reopen(FoundFile found, const MappedRange& range) {
    found_ = std::move(found);
    range_ = range;
    is_in_container_ = static_cast<bool>(found_.root);
  }

  void note_on_root_mount() { is_on_root_mount_ = true; }
  // Returns whether the open file neither keeps a mount busy nor holds a deleted file's disk space.
  bool costs_nothing_open() const {
    return is_on_root_mount_ && !stamp_of(found_.file.get()).is_deleted;
  }

  void note_copied() { is_copied_ = true; }
  // Returns whether its symbols will be lost unless the file is found and opened again.
  bool is_unreachable() const {
    return is_elf_ && !is_copied_ && !found_.file && !is_at_its_path();
  }

  void note_other_mapping(const MappedRange& range) {
    if (!found_.file || range.pid == range_.pid) return;
    if (others_.size() == kMaxOtherMappings)
      std::erase_if(others_, [](const MappedRange& it) { return has_exited(it.pid); });
    if (others_.size() < kMaxOtherMappings) others_.push_back(range);
  }

  // Switches to another process that still has the file mapped, and returns its pid, if there is
  // one.
  std::optional<Pid> switch_to_other_mapping() {
    while (!others_.empty()) {
      const MappedRange other = others_.back();
      others_.pop_back();
      if (other.pid == range_.pid || !is_mapped_at(other)) continue;
      range_ = other;
      return other.pid;
    }
    return std::nullopt;
  }

  bool is_still_mapped() const { return is_mapped_at(range_); }

  // A mapping of the same inode does not count, since mprotect() reports the same file again.
  bool is_replaced_by(const MappingRecord& mapping) const {
    return mapping.inode != mapped_inode_ && mapping.start < range_.start + range_.size &&
           range_.start < mapping.start + mapping.size;
  }

  bool is_at_its_path() const {
    const std::optional<FileStamp> there = stamp_at(path_);
    return there && there->same_file(stamp_);
  }

  std::string expected_build_id() const override { return build_id_; }
  std::string version() const override {
    return fmt::format("{} {} {} {}", stamp_.device, stamp_.inode, stamp_.size, stamp_.mtime_ns);
  }
  int root() const override {
    if (found_.root) return found_.root.get();
    return is_in_container_ ? DebugSearch::kClosedRoot : DebugSearch::kOurRoot;
  }

  bool is_elf() const { return is_elf_; }
  const FoundFile& found() const { return found_; }
  const FileStamp& stamp() const { return stamp_; }

  // Returns whether the inode held this version at that time.
  bool was_current_at(std::uint64_t time_ns) {
    if (stamp_.ctime_ns > wall_time_of(time_ns)) return false;
    if (time_ns < mapped_ns_) return is_certainly_before(stamp_.ctime_ns, time_ns);
    if (time_ns <= checked_ns_) return true;
    if (found_.file) return confirm_version(found_.file);
    const std::uint64_t now = kernel_now_ns();
    const std::optional<FileStamp> there = stamp_at(path_);
    if (!there || !is_unchanged(*there)) return false;
    checked_ns_ = now;
    return true;
  }

  // Returns whether the open file is this version. If so, it has been so since the last check.
  bool confirm_version(const Fd& fd) {
    const std::uint64_t now = kernel_now_ns();
    const FileStamp stamp = stamp_of(fd.get());
    if (!stamp.same_contents(stamp_)) return false;
    // The number of an inode that is not held open may have been reused.
    const bool can_verify = !build_id_.empty() || (stamp.is_deleted && found_.file);
    const bool is_same =
        is_elf_ ? is_unchanged(stamp) || (can_verify && if_this_version(open_duplicate(fd)))
                : !open_duplicate(fd);
    if (is_same) checked_ns_ = now;
    return is_same;
  }

 private:
  // All deleted versions of a file have the same link text, but only root may follow the link to
  // the inode.
  bool is_mapped_at(const MappedRange& range) const {
    const std::string link = range.link();
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(link, error);
    if (error) return false;
    const std::optional<FileStamp> mapped = stamp_at(link);
    return mapped ? mapped->same_file(stamp_) : target == path_of(found_.file.get());
  }

  std::optional<ElfFile> if_this_version(std::optional<ElfFile> file) const {
    if (!file || !stamp_of(file->fd()).same_contents(stamp_) || file->build_id() != build_id_)
      return std::nullopt;
    return file;
  }

  // Until the ctime is certainly in the past, a second write may leave the timestamps unchanged.
  bool is_unchanged(const FileStamp& now) const {
    return now.same_contents(stamp_) && now.ctime_ns == stamp_.ctime_ns &&
           is_certainly_before(stamp_.ctime_ns, checked_ns_);
  }

  FoundFile found_;
  std::string path_;
  MappedRange range_;
  std::vector<MappedRange> others_;
  std::uint64_t mapped_inode_;
  std::uint64_t mapped_ns_;
  std::uint64_t checked_ns_;
  FileStamp stamp_;
  bool is_in_container_;
  bool is_elf_ = false;
  bool is_copied_ = false;
  // Set only for files that were already mapped when the run began.
  bool is_on_root_mount_ = false;
  std::string build_id_;
};

LiveFiles::LiveFiles(const SymbolizeOptions& symbolize_options, MemoryBudgets& budgets)
    : options_(symbolize_options),
      budgets_(budgets),
      overflow_(std::make_shared<Binary>("[unlisted]", symbolize_options, budgets)),
      vdso_(std::make_shared<Binary>("[vdso]", symbolize_options, budgets,
                                     std::make_shared<OwnVdso>())) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  // A file of a container takes a second descriptor, for its root.
  max_open_files_ = limit.rlim_cur / 8;
}

LiveFiles::~LiveFiles() = default;

std::shared_ptr<Binary> LiveFiles::binary_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                             Pid pid, std::span<const Tid> tasks) {
  release_if(pid,
             [&](const FileVersion& file_version) { return file_version.is_replaced_by(mapping); });
  switch (kind_of(mapping)) {
    case MappingKind::kAnonymous:
      return nullptr;
    case MappingKind::kVdso:
      if (may_be_own_vdso(mapping)) return vdso_;
      [[fallthrough]];
    case MappingKind::kSpecial: {
      std::shared_ptr<Binary>& special = specials_[mapping.path];
      if (!special) special = std::make_shared<Binary>(mapping.path, options_, budgets_);
      return special;
    }
    default:
      return file_of(mapping, time_ns, pid, tasks);
  }
}

std::shared_ptr<Binary> LiveFiles::unsymbolized(const std::string& path) {
  if (budgets_.files.fits(kNewFileBytes)) return std::make_shared<Binary>(path, options_, budgets_);
  budgets_.files.reject(kNewFileBytes);
  return overflow_;
}

std::shared_ptr<Binary> LiveFiles::file_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                           Pid pid, std::span<const Tid> tasks) {
  if (entries_.size() >= std::max(sweep_at_, kMinEntriesToSweep)) sweep();
  const std::string path = plain_path(mapping);
  const Key key{mapping.inode, mapping.major, mapping.minor, path};
  const bool fits = budgets_.files.fits(kNewFileBytes);
  if (!fits && !entries_.contains(key)) return unsymbolized(path);
  Entry& entry = entries_[key];
  entry.is_recent = true;
  const auto result = [&] {
    const bool is_elf = entry.file_version && entry.file_version->is_elf();
    return is_elf || kind_of(mapping) == MappingKind::kFile ? entry.binary : nullptr;
  };
  const bool is_current = entry.file_version && entry.file_version->was_current_at(time_ns);
  const bool is_unreachable = entry.file_version && entry.file_version->is_unreachable();
  if (is_current && !is_unreachable && is_on_mapped_device(entry.file_version->stamp(), mapping)) {
    entry.file_version->note_other_mapping({pid, mapping});
    return result();
  }

  FoundFile found = find_mapped_file(mapping, time_ns, tasks);
  // Only an ELF file could give wrong symbols, so others need no check.
  const auto is_mapped_version = [&](const FileVersion& version, const FoundFile& file) {
    return !version.is_elf() || is_still_as_mapped(file, mapping, time_ns, tasks.front());
  };
  std::shared_ptr<FileVersion> file_version;
  if (found && entry.file_version && entry.file_version->confirm_version(found.file)) {
    if (is_current || is_mapped_version(*entry.file_version, found)) {
      entry.file_version->note_other_mapping({pid, mapping});
      if (is_unreachable) {
        entry.file_version->reopen(std::move(found), {pid, mapping});
        copy_or_keep_open(pid, {entry.binary, entry.file_version});
      }
      return result();
    }
  } else if (found && fits) {
    file_version = std::make_shared<FileVersion>(std::move(found), mapping, time_ns, pid);
    if (!is_mapped_version(*file_version, file_version->found())) file_version.reset();
  }
  if (!file_version) {
    if (entry.file_version && !is_current)
      return kind_of(mapping) == MappingKind::kFile ? unsymbolized(path) : nullptr;
    if (!entry.binary) entry = {unsymbolized(path), nullptr, time_ns};
    return result();
  }
  // Earlier mappings whose file was not found share this Binary, if the file is older than they
  // are.
  if (entry.file_version || !entry.binary ||
      !is_certainly_before(file_version->stamp().ctime_ns, entry.first_mapped_ns))
    entry = {std::make_shared<Binary>(path, options_, budgets_), nullptr, time_ns};
  entry.file_version = std::move(file_version);
  entry.binary->set_opener(entry.file_version);
  if (prefers_partial_tables_) entry.binary->prefer_partial_tables();
  copy_or_keep_open(pid, {entry.binary, entry.file_version});
  return result();
}

bool LiveFiles::copy(const OpenFile& file, std::uint64_t max_bytes) const {
  const bool is_copied =
      file.binary->copy_tables({.with_cfi = copies_cfi_,
                                .is_last_chance = !file.file_version->is_at_its_path(),
                                .max_bytes = max_bytes});
  if (is_copied) file.file_version->note_copied();
  return is_copied;
}

// An exit is reported only afterwards, so an unmount right after it would find the file still open.
// That is why files on other mounts are copied even at the start of a run.
std::uint64_t LiveFiles::max_bytes_copied_at_once(const FileVersion& file_version) const {
  if (copies_) return kMaxBytesCopiedAtOnce;
  if (!can_be_unmounted(file_version.found().file.get(), file_version.found().root.get())) return 0;
  return budgets_.tables.used() < kMaxBytesCopiedAtStart ? kMaxBytesCopiedAtOnce : kSmallTableBytes;
}

void LiveFiles::copy_or_keep_open(Pid pid, const OpenFile& file) {
  const FoundFile& found = file.file_version->found();
  const bool may_stay_open =
      open_files_.size() < max_open_files_ && has_spare_fds(found.root ? found.root : found.file);
  if (!file.file_version->is_elf()) return file.file_version->close();
  if (!may_stay_open) {
    copy(file, UINT64_MAX);
    return file.file_version->close();
  }
  const std::uint64_t max_bytes = max_bytes_copied_at_once(*file.file_version);
  if (max_bytes > 0 && copy(file, max_bytes)) return file.file_version->close();
  // Otherwise a process that loads and unloads one large file after another could keep many open.
  if (copies_)
    release_if(pid,
               [](const FileVersion& file_version) { return !file_version.is_still_mapped(); });
  if (max_bytes == 0) file.file_version->note_on_root_mount();
  next_poll_ns_ = std::min(next_poll_ns(), kernel_now_ns() + kMinCheckPeriodNs);
  open_files_.emplace(pid, file);
  if (stamp_of(found.file.get()).is_deleted) limit_deleted_files();
}

void LiveFiles::limit_deleted_files() {
  std::uint64_t bytes_left = kMaxOpenDeletedBytes;
  for (auto next = open_files_.begin(); next != open_files_.end();) {
    const OpenFile& file = next->second;
    const FileStamp stamp = stamp_of(file.file_version->found().file.get());
    const std::uint64_t bytes = stamp.is_deleted ? stamp.size : 0;
    if (bytes <= bytes_left) {
      bytes_left -= bytes;
      ++next;
      continue;
    }
    copy(file, UINT64_MAX);
    file.file_version->close();
    next = open_files_.erase(next);
  }
}

void LiveFiles::release_if(std::optional<Pid> pid,
                           const std::function<bool(const FileVersion&)>& is_done) {
  auto [next, end] =
      pid ? open_files_.equal_range(*pid) : std::pair(open_files_.begin(), open_files_.end());
  std::vector<std::pair<Pid, OpenFile>> still_mapped;
  while (next != end) {
    const OpenFile& file = next->second;
    if (!is_done(*file.file_version)) {
      ++next;
      continue;
    }
    if (const auto other =
            copy(file, UINT64_MAX) ? std::nullopt : file.file_version->switch_to_other_mapping())
      still_mapped.emplace_back(*other, file);
    else
      file.file_version->close();
    next = open_files_.erase(next);
  }
  open_files_.insert(still_mapped.begin(), still_mapped.end());
}

void LiveFiles::release(Pid pid) {
  release_if(pid, [](const FileVersion&) { return true; });
}

void LiveFiles::close_all() {
  for (const auto& [pid, file] : std::exchange(open_files_, {})) file.file_version->close();
}

void LiveFiles::poll(std::uint64_t due_ns) {
  if (next_poll_ns() > due_ns) return;
  std::uint64_t checked = 0;
  release_if(std::nullopt, [&](const FileVersion& file_version) {
    if (file_version.costs_nothing_open()) return false;
    ++checked;
    return !file_version.is_still_mapped();
  });
  if (checked > 0) limit_deleted_files();
  next_poll_ns_ =
      kernel_now_ns() + (checked == 0 ? kMaxCheckPeriodNs
                                      : std::clamp(checked * kCheckPeriodNsPerFile,
                                                   kMinCheckPeriodNs, kMaxCheckPeriodNs));
}

void LiveFiles::sweep(const std::function<bool(const Binary&)>& is_sampled) {
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    const bool has_pending = is_sampled && is_sampled(*entry.binary);
    return !entry.is_recent && entry.binary.use_count() == (has_pending ? 2 : 1);
  });
  for (auto& item : entries_) item.second.is_recent = false;
  sweep_at_ = entries_.size() + kMinEntriesToSweep;
}

}  // namespace perftally
