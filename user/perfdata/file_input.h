// Reads a file or a pipe through a buffer of fixed size.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/fd.h"

namespace perftally {

// Builds the error for a record that cannot be decoded. `file` is the file's name in messages.
Error damaged_record_error(const std::string& file, std::uint64_t offset, const Malformed& error);

class FileInput {
 public:
  static constexpr std::size_t kMaxPeekBytes = 65536;

  // Called before each read, and ten times a second while a pipe is idle. Returning false ends the
  // input.
  using ProgressCallback = std::function<bool()>;

  // `name` is the file's name in messages.
  FileInput(Fd fd, std::string name, ProgressCallback on_progress);

  const std::string& name() const { return name_; }
  // Empty for a pipe.
  std::optional<std::uint64_t> size() const { return size_; }
  // The modification time in Unix seconds. Empty for a pipe.
  std::optional<std::int64_t> written_at() const { return written_at_; }
  std::uint64_t offset() const { return offset_; }

  // Returns the next `size` bytes, or fewer at the end. They stay valid until the next peek().
  Bytes peek(std::size_t size) {
    if (buffered_.size() < size) refill(size);
    return buffered_.first(std::min(size, buffered_.size()));
  }
  // Moves past bytes that peek() gave.
  void advance(std::size_t size) {
    buffered_ = buffered_.subspan(size);
    offset_ += size;
  }
  // Passes the next `size` bytes to `take` in chunks. Returns false if the input ends first.
  bool read_chunks(std::uint64_t size, const std::function<void(Bytes)>& take);

  // Copies a pipe to a temporary file, and reads that instead. Call it before any advance().
  void make_seekable();
  void seek(std::uint64_t offset);

  Error damage_error(std::uint64_t offset, std::string_view what) const;

 private:
  void refill(std::size_t size);
  std::size_t read_some(std::span<std::byte> space);

  Fd fd_;
  std::string name_;
  ProgressCallback on_progress_;
  // The file position that the descriptor had at the start.
  std::uint64_t start_ = 0;
  std::optional<std::uint64_t> size_;
  std::optional<std::int64_t> written_at_;
  std::uint64_t offset_ = 0;
  std::vector<std::byte> buffer_;
  Bytes buffered_;
};

}  // namespace perftally
