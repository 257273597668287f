// The state behind the public Session: an internal session that runs inside the caller's program,
// and keeps enough rows that any two of its snapshots can be subtracted.
//
// The rows of exited threads are freed whenever the caller holds no snapshot but the latest.
#pragma once

#include <sys/types.h>

#include "api/state.h"
#include "session/session.h"

namespace perftally::v1::detail {

class Running {
 public:
  explicit Running(const Request& request);

  // False in a forked child, which shares the counters but does not have the collector thread.
  bool is_in_owner_process() const;
  const RunInfo& info() const { return *run_; }
  std::shared_ptr<const Moment> snapshot();
  std::vector<std::string> take_warnings();

 private:
  void warn(const std::string& text);
  bool holds_older_snapshots() const;

  pid_t owner_;
  // The collector thread also adds warnings.
  std::mutex warnings_mutex_;
  std::vector<std::string> warnings_;
  std::size_t dropped_warnings_ = 0;

  std::optional<perftally::Session> session_;
  std::shared_ptr<const RunInfo> run_;

  // Guards the members below, and keeps snapshots in the order of their numbers.
  std::mutex mutex_;
  std::uint64_t taken_ = 0;
  std::uint64_t failed_reads_ = 0;
  std::exception_ptr failure_;
  std::weak_ptr<const Moment> latest_;
  std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace perftally::v1::detail
