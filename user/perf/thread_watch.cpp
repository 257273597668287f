#include "perf/thread_watch.h"

#include <unistd.h>

#include <cerrno>

#include "perf/attr.h"

namespace perftally {

std::optional<ThreadWatch> ThreadWatch::open(Tid tid) {
  const perf_event_attr attr = make_attr(dummy_event(), {}, true);
  Fd event = try_open(attr, tid, kAnyCpu);
  if (!event && errno == ESRCH) return std::nullopt;
  if (!event) throw open_error(dummy_event(), attr, tid, kAnyCpu, errno);

  auto page = Mapping::share(event.get(), static_cast<std::size_t>(getpagesize()));
  if (!page) throw system_error("cannot watch for a thread's end", errno, "raise `ulimit -l`");
  return ThreadWatch(std::move(event), std::move(*page));
}

}  // namespace perftally
