#include "base/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace perftally {
namespace {

constexpr const char* kScratchHint = "set TMPDIR to a directory with free space";

}  // namespace

ScratchFile::ScratchFile() {
  const char* chosen = secure_getenv("TMPDIR");
  folder_ = chosen != nullptr && *chosen != '\0' ? chosen : P_tmpdir;
  std::string path = folder_ + "/perftally-XXXXXX";
  fd_ = Fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd_) throw system_error("cannot make a temporary file in " + folder_, errno, kScratchHint);
  unlink(path.c_str());
}

void ScratchFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void ScratchFile::overwrite(std::uint64_t offset, std::string_view bytes) {
  lseek(fd(), static_cast<off_t>(offset), SEEK_SET);
  if (const int code = write_all(fd(), bytes); code != 0)
    throw system_error("cannot write a temporary file in " + folder_, code, kScratchHint);
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  const ssize_t got = pread(fd(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got != static_cast<ssize_t>(bytes.size()))
    throw system_error("cannot read a temporary file in " + folder_, got < 0 ? errno : EIO);
}

void ScratchFile::discard(std::uint64_t offset, std::uint64_t size) const {
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

}  // namespace perftally
