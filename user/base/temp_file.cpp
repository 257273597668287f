#include "base/temp_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace perftally {
namespace {

constexpr const char* kTmpdirHint = "set TMPDIR to a directory with free space";

}  // namespace

TempFile::TempFile() {
  const char* chosen = secure_getenv("TMPDIR");
  directory_ = chosen != nullptr && *chosen != '\0' ? chosen : P_tmpdir;
  std::string path = directory_ + "/perftally-XXXXXX";
  fd_ = Fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd_) throw system_error("cannot make a temporary file in " + directory_, errno, kTmpdirHint);
  unlink(path.c_str());
}

void TempFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void TempFile::overwrite(std::uint64_t offset, std::string_view bytes) {
  lseek(fd(), static_cast<off_t>(offset), SEEK_SET);
  if (const int code = write_all(fd(), bytes); code != 0)
    throw system_error("cannot write a temporary file in " + directory_, code, kTmpdirHint);
}

void TempFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  const ssize_t got = pread(fd(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got != static_cast<ssize_t>(bytes.size()))
    throw system_error("cannot read a temporary file in " + directory_, got < 0 ? errno : EIO);
}

void TempFile::discard(std::uint64_t offset, std::uint64_t size) const {
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

}  // namespace perftally
