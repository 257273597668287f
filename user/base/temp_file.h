// An unlinked temporary file in TMPDIR, which disappears when its file descriptor is closed.
#pragma once

#include "base/bytes.h"
#include "base/fd.h"

namespace perftally {

class TempFile {
 public:
  TempFile();

  int fd() const { return fd_.get(); }
  std::uint64_t size() const { return size_; }

  void append(std::string_view bytes);
  void overwrite(std::uint64_t offset, std::string_view bytes);
  // Fills all of `bytes`.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  // Frees the disk space of a range, if the file system can punch holes.
  void discard(std::uint64_t offset, std::uint64_t size) const;

 private:
  std::string directory_;
  Fd fd_;
  std::uint64_t size_ = 0;
};

}  // namespace perftally
