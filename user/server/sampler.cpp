#include "server/sampler.h"

#include "base/clock.h"

namespace perftally {

Sampler::Sampler(const Request& request, const Messages& messages) : session_(request, messages) {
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
