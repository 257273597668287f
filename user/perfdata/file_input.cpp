#include "perfdata/file_input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/scratch_file.h"

namespace perftally {
namespace {

Error damage_in(const std::string& file, std::uint64_t offset, std::string_view what) {
  return Error(fmt::format("{} is damaged at offset {}: {}", file, offset, what),
               "copy or record it again");
}

}  // namespace

Error damaged_record(const std::string& file, std::uint64_t offset, const Malformed& error) {
  return damage_in(file, offset,
                   fmt::format("the record there is unreadable, as {}", error.what()));
}

FileInput::FileInput(Fd fd, std::string name, Pulse pulse)
    : fd_(std::move(fd)), name_(std::move(name)), pulse_(std::move(pulse)) {
  struct stat status {};
  if (fstat(fd_.get(), &status) != 0) throw system_error("cannot read " + name_, errno);
  if (S_ISREG(status.st_mode)) {
    const off_t start = std::min(lseek(fd_.get(), 0, SEEK_CUR), status.st_size);
    start_ = static_cast<std::uint64_t>(start);
    size_ = status.st_size - start;
    written_at_ = status.st_mtime;
  }
  buffer_.resize(4 * kMostPeeked);
}

std::size_t FileInput::read_some(std::span<std::byte> room) {
  constexpr int kPulseMs = 100;
  while (pulse_()) {
    if (!size_ && !is_ready(fd_.get(), POLLIN, kPulseMs)) continue;
    const auto at = static_cast<off_t>(start_ + offset_ + held_.size());
    const ssize_t got = size_ ? pread(fd_.get(), room.data(), room.size(), at)
                              : read(fd_.get(), room.data(), room.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno != EINTR && errno != EAGAIN) throw system_error("cannot read " + name_, errno);
  }
  return 0;
}

void FileInput::refill(std::size_t size) {
  if (!held_.empty()) std::memmove(buffer_.data(), held_.data(), held_.size());
  held_ = Bytes(buffer_).first(held_.size());
  while (held_.size() < size) {
    const std::size_t got = read_some(std::span(buffer_).subspan(held_.size()));
    if (got == 0) return;
    held_ = Bytes(buffer_).first(held_.size() + got);
  }
}

bool FileInput::pass(std::uint64_t size, const std::function<void(Bytes)>& take) {
  while (size > 0) {
    const Bytes piece = peek(std::min<std::uint64_t>(size, kMostPeeked));
    if (piece.empty()) return false;
    take(piece);
    advance(piece.size());
    size -= piece.size();
  }
  return true;
}

void FileInput::make_seekable() {
  if (size_) return;
  ScratchFile copy;
  pass(UINT64_MAX, [&](Bytes piece) { copy.append(as_text(piece)); });
  fd_ = checked_fd(fcntl(copy.fd(), F_DUPFD_CLOEXEC, 0), "cannot read " + name_);
  size_ = copy.size();
  seek(0);
}

void FileInput::seek(std::uint64_t offset) {
  offset = std::min(offset, size_.value());
  if (offset >= offset_ && offset - offset_ <= held_.size()) return advance(offset - offset_);
  offset_ = offset;
  held_ = {};
}

Error FileInput::damage(std::uint64_t offset, std::string_view what) const {
  return damage_in(name_, offset, what);
}

}  // namespace perftally
