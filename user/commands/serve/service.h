// All of `serve` below the command line: the socket, the counting, and what each path answers.
#pragma once

#include "commands/serve/http/access.h"
#include "commands/serve/meter.h"
#include "commands/serve/profiler.h"
#include "commands/serve/warning_log.h"

namespace perftally {

struct ServiceOptions {
  // As the options give it. See counting_requests().
  Request request;
  ListenAddress address;
  AccessOptions access;
  SeriesTable::Limits series;
  ProfileLimits profiles;
  // Not a round number, so that it does not keep step with the machine's timers.
  std::uint64_t profile_frequency = 99;
};

class Service {
 public:
  // Listens and starts counting, or throws.
  Service(const ServiceOptions& options, Messages messages);

  const ListenAddress& address() const { return listener_.address(); }
  const CpuCoverage& initial_coverage() const { return meter_.initial_coverage(); }
  // Answers until the descriptor turns readable.
  void run(int stop_fd);

 private:
  std::optional<HttpResponse> refusal_of(const HttpRequest& request) const;
  Abandon route(const HttpRequest& request, Respond respond);
  void write_own_metrics(Exposition& out) const;

  std::string build_id_;
  std::uint64_t started_ns_;
  WarningLog log_;
  Listener listener_;
  AccessPolicy access_;
  // The threads of the two below answer through it, so it outlives them.
  HttpServer http_;
  Profiler profiler_;
  Meter meter_;
};

}  // namespace perftally
