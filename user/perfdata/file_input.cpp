#include "perfdata/file_input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/temp_file.h"

namespace perftally {
namespace {

Error make_damage_error(const std::string& file, std::uint64_t offset, std::string_view what) {
  return Error(fmt::format("{} is damaged at offset {}: {}", file, offset, what),
               "copy or record it again");
}

}  // namespace

Error damaged_record_error(const std::string& file, std::uint64_t offset, const Malformed& error) {
  return make_damage_error(file, offset,
                           fmt::format("the record there is unreadable, as {}", error.what()));
}

FileInput::FileInput(Fd fd, std::string name, ProgressCallback on_progress)
    : fd_(std::move(fd)), name_(std::move(name)), on_progress_(std::move(on_progress)) {
  struct stat status {};
  if (fstat(fd_.get(), &status) != 0) throw system_error("cannot read " + name_, errno);
  if (S_ISREG(status.st_mode)) {
    const off_t start = std::min(lseek(fd_.get(), 0, SEEK_CUR), status.st_size);
    start_ = static_cast<std::uint64_t>(start);
    size_ = status.st_size - start;
    written_at_ = status.st_mtime;
  }
  buffer_.resize(4 * kMaxPeekBytes);
}

std::size_t FileInput::read_some(std::span<std::byte> space) {
  constexpr int kProgressIntervalMs = 100;
  while (on_progress_()) {
    if (!size_ && !is_ready(fd_.get(), POLLIN, kProgressIntervalMs)) continue;
    const auto at = static_cast<off_t>(start_ + offset_ + buffered_.size());
    const ssize_t got = size_ ? pread(fd_.get(), space.data(), space.size(), at)
                              : read(fd_.get(), space.data(), space.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno != EINTR && errno != EAGAIN) throw system_error("cannot read " + name_, errno);
  }
  return 0;
}

void FileInput::refill(std::size_t size) {
  if (!buffered_.empty()) std::memmove(buffer_.data(), buffered_.data(), buffered_.size());
  buffered_ = Bytes(buffer_).first(buffered_.size());
  while (buffered_.size() < size) {
    const std::size_t got = read_some(std::span(buffer_).subspan(buffered_.size()));
    if (got == 0) return;
    buffered_ = Bytes(buffer_).first(buffered_.size() + got);
  }
}

bool FileInput::read_chunks(std::uint64_t size, const std::function<void(Bytes)>& take) {
  while (size > 0) {
    const Bytes piece = peek(std::min<std::uint64_t>(size, kMaxPeekBytes));
    if (piece.empty()) return false;
    take(piece);
    advance(piece.size());
    size -= piece.size();
  }
  return true;
}

void FileInput::make_seekable() {
  if (size_) return;
  TempFile copy;
  read_chunks(UINT64_MAX, [&](Bytes piece) { copy.append(as_text(piece)); });
  fd_ = checked_fd(fcntl(copy.fd(), F_DUPFD_CLOEXEC, 0), "cannot read " + name_);
  size_ = copy.size();
  seek(0);
}

void FileInput::seek(std::uint64_t offset) {
  offset = std::min(offset, size_.value());
  if (offset >= offset_ && offset - offset_ <= buffered_.size()) return advance(offset - offset_);
  offset_ = offset;
  buffered_ = {};
}

Error FileInput::damage_error(std::uint64_t offset, std::string_view what) const {
  return make_damage_error(name_, offset, what);
}

}  // namespace perftally
