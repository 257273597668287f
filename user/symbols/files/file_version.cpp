#include "symbols/files/file_version.h"

#include <fmt/core.h>

#include <filesystem>

#include "symbols/files/file_time.h"
#include "symbols/process/mappings.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxOtherMappings = 8;

std::optional<ElfFile> open_duplicate(const Fd& fd) {
  if (!fd) return std::nullopt;
  return ElfFile::open(
      checked_fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "cannot read a mapped file"));
}

}  // namespace

FileVersion::FileVersion(FoundFile found, const MappingRecord& mapping, std::uint64_t mapped_ns,
                         Pid pid)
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

std::optional<ElfFile> FileVersion::open() {
  if (found_.file) return if_this_version(open_duplicate(found_.file));
  for (const std::string& path : {path_, range_.link()})
    if (auto file = if_this_version(ElfFile::open(open_regular(path)))) return file;
  return std::nullopt;
}

void FileVersion::reopen(FoundFile found, const MappedRange& range) {
  found_ = std::move(found);
  range_ = range;
  is_in_container_ = static_cast<bool>(found_.root);
}

bool FileVersion::costs_nothing_open() const {
  return is_on_root_mount_ && !stamp_of(found_.file.get()).is_deleted;
}

bool FileVersion::is_unreachable() const {
  return is_elf_ && !is_copied_ && !found_.file && !is_at_its_path();
}

void FileVersion::note_other_mapping(const MappedRange& range) {
  if (!found_.file || range.pid == range_.pid) return;
  if (others_.size() == kMaxOtherMappings)
    std::erase_if(others_, [](const MappedRange& it) { return has_exited(it.pid); });
  if (others_.size() < kMaxOtherMappings) others_.push_back(range);
}

std::optional<Pid> FileVersion::switch_to_other_mapping() {
  while (!others_.empty()) {
    const MappedRange other = others_.back();
    others_.pop_back();
    if (other.pid == range_.pid || !is_mapped_at(other)) continue;
    range_ = other;
    return other.pid;
  }
  return std::nullopt;
}

bool FileVersion::is_replaced_by(const MappingRecord& mapping) const {
  return mapping.inode != mapped_inode_ && mapping.start < range_.start + range_.size &&
         range_.start < mapping.start + mapping.size;
}

bool FileVersion::is_at_its_path() const {
  const std::optional<FileStamp> there = stamp_at(path_);
  return there && there->same_file(stamp_);
}

std::string FileVersion::version() const {
  return fmt::format("{} {} {} {}", stamp_.device, stamp_.inode, stamp_.size, stamp_.mtime_ns);
}

int FileVersion::root() const {
  if (found_.root) return found_.root.get();
  return is_in_container_ ? DebugSearch::kClosedRoot : DebugSearch::kOurRoot;
}

bool FileVersion::was_current_at(std::uint64_t time_ns) {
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

bool FileVersion::confirm_version(const Fd& fd) {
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

bool FileVersion::is_mapped_at(const MappedRange& range) const {
  const std::string link = range.link();
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(link, error);
  if (error) return false;
  const std::optional<FileStamp> mapped = stamp_at(link);
  return mapped ? mapped->same_file(stamp_) : target == path_of(found_.file.get());
}

std::optional<ElfFile> FileVersion::if_this_version(std::optional<ElfFile> file) const {
  if (!file || !stamp_of(file->fd()).same_contents(stamp_) || file->build_id() != build_id_)
    return std::nullopt;
  return file;
}

bool FileVersion::is_unchanged(const FileStamp& now) const {
  return now.same_contents(stamp_) && now.ctime_ns == stamp_.ctime_ns &&
         is_certainly_before(stamp_.ctime_ns, checked_ns_);
}

}  // namespace perftally
