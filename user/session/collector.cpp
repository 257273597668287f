#include "session/collector.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <future>

#include "base/error.h"

namespace perftally {
namespace {

std::vector<pollfd> make_pollfds(int stop, const std::vector<int>& fds) {
  std::vector<pollfd> pollfds{{.fd = stop, .events = POLLIN}};
  for (const int fd : fds) pollfds.push_back({.fd = fd, .events = POLLIN});
  return pollfds;
}

}  // namespace

Collector::Collector(std::vector<int> fds, std::function<std::vector<int>()> collect,
                     bool high_priority)
    : stop_(checked_fd(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")) {
  std::promise<void> ready;
  const std::future<void> started = ready.get_future();
  thread_ = std::thread([this, high_priority, stop = stop_.get(), fds = std::move(fds),
                         collect = std::move(collect), ready = std::move(ready)]() mutable {
    // In a program that counts itself, this thread is a target too, and its row gets this name.
    prctl(PR_SET_NAME, "perftally");
    // The thread must open a mapped file before a short-lived process exits. Without the privilege
    // to raise its priority, it is merely later. On Linux, this affects only the calling thread.
    constexpr int kNiceStep = 10;
    if (high_priority) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - kNiceStep);
    std::vector<pollfd> pollfds = make_pollfds(stop, fds);
    ready.set_value();
    try {
      while (pollfds.size() > 1) {
        if (TEMP_FAILURE_RETRY(poll(pollfds.data(), pollfds.size(), -1)) < 0)
          throw system_error("cannot wait for the kernel's ring buffers", errno,
                             errno == EINVAL ? "raise `ulimit -n`" : "");
        if (pollfds.front().revents != 0) return;
        pollfds = make_pollfds(stop, collect());
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      eventfd_write(stop, 1);
    }
  });
  // Wait, so that the page faults of the thread's stack and heap come before counting starts.
  started.wait();
}

std::exception_ptr Collector::stop() {
  if (thread_.joinable()) {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }
  return failure_;
}

}  // namespace perftally
