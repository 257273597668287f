// RAII owners of file descriptors and memory mappings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace perftally {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Wraps the result of a call that returns a file descriptor. Throws if it is -1, using errno.
Fd checked_fd(long result, std::string_view action);

// Waits up to `wait_ms` (-1 for no limit) for the poll() events, a hang-up or an error.
bool is_ready(int fd, short events, int wait_ms = 0);

// Returns 0, or the errno of the write that failed.
[[nodiscard]] int write_all(int fd, std::string_view bytes);

// Appends to `text` until the input ends, or `text` is longer than `limit`. Returns 0, or the errno
// of the read that failed.
[[nodiscard]] int read_all(int fd, std::string& text, std::size_t limit = SIZE_MAX);

// Returns "/proc/self/fd/N", through which the file can be opened again or linked.
std::string fd_path(int fd);

class Mapping {
 public:
  // Maps the file shared and writable from offset 0. Empty, with errno set, on failure.
  static std::optional<Mapping> share(int fd, std::size_t size);
  // Like share(), but read-only and from any offset.
  static std::optional<Mapping> view(int fd, std::size_t size, std::size_t offset);

  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}
  static std::optional<Mapping> make(int fd, std::size_t size, std::size_t offset, int protection);

  std::span<std::byte> bytes_;
};

}  // namespace perftally
