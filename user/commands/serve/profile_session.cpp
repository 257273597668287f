#include "commands/serve/profile_session.h"

#include "base/clock.h"
#include "commands/serve/cpu_coverage.h"

namespace perftally {
namespace {

// The limit on the pairs of thread name and cgroup in one profile.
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
  beginning_ = session_.snapshot();
  session_.forget_idle_rows();
}

Report ProfileSession::report_since_beginning(Snapshot now) {
  Report report = reconcile(session_.info(), subtract(std::move(now), beginning_));
  report.began_ns += beginning_.elapsed_ns;
  return report;
}

Report ProfileSession::take_profile() {
  return report_since_beginning(session_.snapshot());
}

Report ProfileSession::finish() {
  return report_since_beginning(session_.finish());
}

bool ProfileSession::is_expired() const {
  constexpr std::uint64_t kMaxSessionAgeNs = 600 * kNsPerSecond;
  return now_ns() - session_.start_ns() > kMaxSessionAgeNs;
}

}  // namespace perftally
