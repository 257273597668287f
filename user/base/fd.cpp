#include "base/fd.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace perftally {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Fd checked_fd(long result, std::string_view action) {
  if (result >= 0) return Fd(static_cast<int>(result));
  throw system_error(action, errno);
}

bool is_ready(int fd, short events, int wait_ms) {
  pollfd wait{.fd = fd, .events = events};
  return poll(&wait, 1, wait_ms) > 0;
}

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // A command that shares the descriptor has made it non-blocking.
      is_ready(fd, POLLOUT, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

int read_all(int fd, std::string& text, std::size_t limit) {
  std::array<char, 4096> block{};
  while (text.size() <= limit) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()));
    if (size <= 0) return size == 0 ? 0 : errno;
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return 0;
}

std::string fd_path(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

std::optional<Mapping> Mapping::share(int fd, std::size_t size) {
  return make(fd, size, 0, PROT_READ | PROT_WRITE);
}

std::optional<Mapping> Mapping::view(int fd, std::size_t size, std::size_t offset) {
  return make(fd, size, offset, PROT_READ);
}

std::optional<Mapping> Mapping::make(int fd, std::size_t size, std::size_t offset, int protection) {
  void* address = mmap(nullptr, size, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
  if (address == MAP_FAILED) return std::nullopt;
  return Mapping({static_cast<std::byte*>(address), size});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace perftally
