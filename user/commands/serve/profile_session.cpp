#include "commands/serve/profile_session.h"

#include "base/clock.h"
#include "commands/serve/cpu_coverage.h"

namespace perftally {
namespace {

// The limit on the pairs of thread name and cgroup in one profile. From three quarters of it on,
// new names become [other].
constexpr std::size_t kMaxProfileRows = 16384;

// The set of isolated CPUs may have changed since `serve` started.
Request with_coverage_as_subject(Request request) {
  request.subject = describe_coverage(read_cpu_coverage(planned_target(request), request.sysfs));
  return request;
}

}  // namespace

ProfileSession::ProfileSession(const Request& request, const Messages& messages)
    : session_(with_coverage_as_subject(request), messages) {
  session_.limit_rows(kMaxProfileRows);
  session_.start();
}

void ProfileSession::begin_next() {
  intervals_.next();
  intervals_.reset_locations();
}

Report ProfileSession::report_of(Interval interval) {
  intervals_.reset_locations();
  Report report = reconcile(session_.info(), std::move(interval.delta));
  report.began_ns += interval.start_ns;
  return report;
}

Report ProfileSession::take_profile() {
  return report_of(intervals_.next());
}

Report ProfileSession::finish() {
  return report_of(intervals_.last(session_.finish()));
}

bool ProfileSession::is_expired() const {
  constexpr std::uint64_t kMaxSessionAgeNs = 600 * kNsPerSecond;
  return now_ns() - session_.start_ns() > kMaxSessionAgeNs;
}

}  // namespace perftally
