#include "session/collector.h"

#include <poll.h>
#include <sys/eventfd.h>

namespace perftally {

Collector::Collector(std::vector<int> fds, std::function<std::vector<int>()> collect)
    : stop_(checked_fd(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")) {
  thread_ = std::thread([this, fds = std::move(fds), collect = std::move(collect)]() mutable {
    while (!fds.empty()) {
      std::vector<pollfd> waits{{.fd = stop_.get(), .events = POLLIN}};
      for (const int fd : fds) waits.push_back({.fd = fd, .events = POLLIN});
      if (poll(waits.data(), waits.size(), -1) <= 0) continue;
      if (waits.front().revents != 0) return;
      fds = collect();
    }
  });
}

Collector::~Collector() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

}  // namespace perftally
