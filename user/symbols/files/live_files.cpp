#include "symbols/files/live_files.h"

#include "base/clock.h"
#include "base/resource_limits.h"
#include "symbols/files/file_time.h"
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
constexpr std::size_t kMinEntriesToSweep = 256;
constexpr std::uint64_t kNewFileBytes = 16 << 10;
// A check takes a few microseconds for each file. These periods bound how late a dlclose() is
// noticed.
constexpr std::uint64_t kCheckPeriodNsPerFile = 5 * kNsPerMs;
constexpr std::uint64_t kMinCheckPeriodNs = 100 * kNsPerMs;
constexpr std::uint64_t kMaxCheckPeriodNs = 3 * kNsPerSecond;

class OwnVdso : public BinaryOpener {
 public:
  std::optional<ElfFile> open() override { return ElfFile::own_vdso(); }
};

}  // namespace

LiveFiles::LiveFiles(const SymbolizeOptions& symbolize_options, MemoryBudgets& budgets)
    : options_(symbolize_options),
      budgets_(budgets),
      overflow_(std::make_shared<Binary>("[unlisted]", symbolize_options, budgets)),
      vdso_(std::make_shared<Binary>("[vdso]", symbolize_options, budgets,
                                     std::make_shared<OwnVdso>())),
      // Open files may take a quarter of the limit on file descriptors. A container's file needs a
      // second descriptor for its root directory.
      max_open_files_(soft_limit(RLIMIT_NOFILE) / 8) {}

void LiveFiles::OpenFile::close() const {
  const auto lock = binary->lock();
  version->close();
}

std::shared_ptr<Binary> LiveFiles::binary_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                             Pid pid, std::span<const Tid> tasks) {
  release_if(pid, [&](const FileVersion& version) { return version.is_replaced_by(mapping); });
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
  if (budgets_.files.admit(kNewFileBytes))
    return std::make_shared<Binary>(path, options_, budgets_);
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
    const bool is_elf = entry.version && entry.version->is_elf();
    return is_elf || kind_of(mapping) == MappingKind::kFile ? entry.binary : nullptr;
  };
  const bool is_current = entry.version && entry.version->was_current_at(time_ns);
  const bool is_unreachable = entry.version && entry.version->is_unreachable();
  if (is_current && !is_unreachable && is_on_mapped_device(entry.version->stamp(), mapping)) {
    entry.version->note_other_mapping({pid, mapping});
    return result();
  }

  FoundFile found = find_mapped_file(mapping, time_ns, tasks);
  // Only an ELF file could give wrong symbols, so others need no check.
  const auto is_mapped_version = [&](const FileVersion& candidate, const FoundFile& file) {
    return !candidate.is_elf() || is_still_as_mapped(file, mapping, time_ns, tasks.front());
  };
  std::shared_ptr<FileVersion> version;
  if (found && entry.version && entry.version->confirm_version(found.file)) {
    if (is_current || is_mapped_version(*entry.version, found)) {
      entry.version->note_other_mapping({pid, mapping});
      if (!is_unreachable) return result();
      auto lock = entry.binary->lock();
      entry.version->reopen(std::move(found), {pid, mapping});
      lock.unlock();
      copy_or_keep_open(pid, {entry.binary, entry.version});
      return result();
    }
  } else if (found && fits) {
    version = std::make_shared<FileVersion>(std::move(found), mapping, time_ns, pid);
    if (!is_mapped_version(*version, version->found())) version.reset();
  }
  if (!version) {
    if (entry.version && !is_current)
      return kind_of(mapping) == MappingKind::kFile ? unsymbolized(path) : nullptr;
    if (!entry.binary) entry = {unsymbolized(path), nullptr, time_ns};
    return result();
  }
  // Earlier mappings whose file was not found share this Binary, if the file is older than they
  // are.
  if (entry.version || !entry.binary ||
      !is_certainly_before(version->stamp().ctime_ns, entry.first_mapped_ns))
    entry = {std::make_shared<Binary>(path, options_, budgets_), nullptr, time_ns};
  entry.version = std::move(version);
  entry.binary->set_opener(entry.version, prefers_partial_tables_);
  copy_or_keep_open(pid, {entry.binary, entry.version});
  return result();
}

bool LiveFiles::copy(const OpenFile& file, std::uint64_t max_bytes) const {
  const bool is_copied =
      file.binary->copy_tables({.with_cfi = copies_cfi_,
                                .is_last_chance = !file.version->is_at_its_path(),
                                .max_bytes = max_bytes});
  if (is_copied) file.version->note_copied();
  return is_copied;
}

void LiveFiles::copy_or_keep_open(Pid pid, const OpenFile& file) {
  const FoundFile& found = file.version->found();
  const bool may_stay_open =
      open_files_.size() < max_open_files_ && has_spare_fds(found.root ? found.root : found.file);
  if (!file.version->is_elf()) return file.close();
  if (!may_stay_open) {
    copy(file, UINT64_MAX);
    return file.close();
  }
  // An exit is reported only afterwards, so an unmount right after it would find the file still
  // open. That is why files on other mounts are copied even at the start of a run.
  if (!copies_ && !can_be_unmounted(found.file.get(), found.root.get())) {
    file.version->note_on_root_mount();
  } else {
    const bool may_be_large = copies_ || budgets_.tables.used() < kMaxBytesCopiedAtStart;
    if (copy(file, may_be_large ? kMaxBytesCopiedAtOnce : kSmallTableBytes)) return file.close();
  }
  // Otherwise a process that loads and unloads one large file after another could keep many open.
  if (copies_)
    release_if(pid, [](const FileVersion& version) { return !version.is_still_mapped(); });
  next_poll_ns_ = std::min(next_poll_ns(), kernel_now_ns() + kMinCheckPeriodNs);
  open_files_.emplace(pid, file);
  if (stamp_of(found.file.get()).is_deleted) limit_deleted_files();
}

void LiveFiles::limit_deleted_files() {
  std::uint64_t bytes_left = kMaxOpenDeletedBytes;
  for (auto next = open_files_.begin(); next != open_files_.end();) {
    const OpenFile& file = next->second;
    const FileStamp stamp = stamp_of(file.version->found().file.get());
    const std::uint64_t bytes = stamp.is_deleted ? stamp.size : 0;
    if (bytes <= bytes_left) {
      bytes_left -= bytes;
      ++next;
      continue;
    }
    copy(file, UINT64_MAX);
    file.close();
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
    if (!is_done(*file.version)) {
      ++next;
      continue;
    }
    std::optional<Pid> other;
    if (!copy(file, UINT64_MAX)) {
      const auto lock = file.binary->lock();
      other = file.version->switch_to_other_mapping();
    }
    if (other)
      still_mapped.emplace_back(*other, file);
    else
      file.close();
    next = open_files_.erase(next);
  }
  open_files_.insert(still_mapped.begin(), still_mapped.end());
}

void LiveFiles::release(Pid pid) {
  release_if(pid, [](const FileVersion&) { return true; });
}

void LiveFiles::close_all() {
  for (const auto& [pid, file] : std::exchange(open_files_, {})) file.close();
}

void LiveFiles::poll(std::uint64_t due_ns) {
  if (next_poll_ns() > due_ns) return;
  std::uint64_t checked = 0;
  release_if(std::nullopt, [&](const FileVersion& version) {
    if (version.costs_nothing_open()) return false;
    ++checked;
    return !version.is_still_mapped();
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
