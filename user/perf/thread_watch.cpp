#include "perf/thread_watch.h"

#include <cerrno>

#include "base/resource_limits.h"
#include "perf/attr.h"

namespace perftally {

std::optional<ThreadWatch> ThreadWatch::open(Tid tid) {
  const perf_event_attr attr = dummy_attr();
  Fd event = try_open(attr, tid, kAnyCpu);
  if (!event && errno == ESRCH) return std::nullopt;
  if (!event) throw open_error(dummy_event(), attr, tid, kAnyCpu, errno);

  auto page = Mapping::share(event.get(), page_size());
  if (!page) throw system_error("cannot watch for a thread's end", errno, "raise `ulimit -l`");
  return ThreadWatch(std::move(event), std::move(*page));
}

}  // namespace perftally
