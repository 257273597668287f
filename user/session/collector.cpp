#include "session/collector.h"

#include <poll.h>
#include <sys/eventfd.h>

namespace perftally {

Collector::Collector(const std::vector<int>& fds, std::function<bool()> collect)
    : stop_(checked_fd(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")) {
  std::vector<pollfd> waits{{.fd = stop_.get(), .events = POLLIN}};
  for (const int fd : fds) waits.push_back({.fd = fd, .events = POLLIN});

  thread_ = std::thread([waits = std::move(waits), collect = std::move(collect)]() mutable {
    for (;;) {
      if (poll(waits.data(), waits.size(), -1) <= 0) continue;
      if (waits.front().revents != 0 || !collect()) return;
    }
  });
}

Collector::~Collector() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

}  // namespace perftally
