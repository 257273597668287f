// Reads a file or a pipe through a buffer of fixed size.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/fd.h"

namespace perftally {

// For a record that could not be decoded. `file` is how messages call the file.
Error damaged_record(const std::string& file, std::uint64_t offset, const Malformed& error);

class FileInput {
 public:
  static constexpr std::size_t kMostPeeked = 65536;

  // Called before each read, and ten times a second while a pipe is silent. False ends the input.
  using Pulse = std::function<bool()>;

  // `name` is how messages call it.
  FileInput(Fd fd, std::string name, Pulse pulse);

  const std::string& name() const { return name_; }
  // Empty for a pipe.
  std::optional<std::uint64_t> size() const { return size_; }
  // In seconds since 1970. Empty for a pipe too.
  std::optional<std::int64_t> written_at() const { return written_at_; }
  std::uint64_t offset() const { return offset_; }

  // The next bytes; fewer only at the end. They last until the next peek().
  Bytes peek(std::size_t size) {
    if (held_.size() < size) refill(size);
    return held_.first(std::min(size, held_.size()));
  }
  // Moves past bytes that peek() gave.
  void advance(std::size_t size) {
    held_ = held_.subspan(size);
    offset_ += size;
  }
  // Hands over the next bytes, piece by piece. False if the input ends first.
  bool pass(std::uint64_t size, const std::function<void(Bytes)>& take);

  // Copies a pipe, of which nothing has been taken yet, to a temporary file and reads that instead.
  void make_seekable();
  void seek(std::uint64_t offset);

  Error damage(std::uint64_t offset, std::string_view what) const;

 private:
  void refill(std::size_t size);
  std::size_t read_some(std::span<std::byte> room);

  Fd fd_;
  std::string name_;
  Pulse pulse_;
  // Where the descriptor stood at first.
  std::uint64_t start_ = 0;
  std::optional<std::uint64_t> size_;
  std::optional<std::int64_t> written_at_;
  std::uint64_t offset_ = 0;
  std::vector<std::byte> buffer_;
  Bytes held_;
};

}  // namespace perftally
