#include "commands/serve/sampler.h"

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

Sampler::Sampler(const Request& request, const Messages& messages)
    : session_(with_coverage_as_subject(request), messages) {
  session_.limit_rows(kMaxProfileRows);
  session_.start();
}

void Sampler::begin_anew() {
  beginning_ = session_.snapshot();
  session_.forget_idle_rows();
}

Report Sampler::since_beginning(Snapshot now) {
  Report report = reconcile(session_.info(), subtract(std::move(now), beginning_));
  report.began_ns += beginning_.elapsed_ns;
  return report;
}

Report Sampler::take() {
  return since_beginning(session_.snapshot());
}

Report Sampler::finish() {
  return since_beginning(session_.finish());
}

bool Sampler::is_old() const {
  constexpr std::uint64_t kLifeNs = 600 * kNsPerSecond;
  return now_ns() - session_.start_ns() > kLifeNs;
}

}  // namespace perftally
