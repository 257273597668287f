// Ties the parts of `serve` together: the socket, access control, the routes, and the exporter and
// profiler behind them.
#pragma once

#include "commands/serve/exporter.h"
#include "commands/serve/http/access.h"
#include "commands/serve/profiler.h"
#include "commands/serve/warning_log.h"

namespace perftally {

struct ServiceOptions {
  // The request as the options give it. counting_requests() splits it.
  Request request;
  ListenAddress address;
  AccessOptions access;
  SeriesTable::Limits series;
  ProfileLimits profiles;
  // Not a round number, so that sampling does not run in lockstep with the machine's timers.
  std::uint64_t profile_frequency = 99;
};

class Service {
 public:
  // Listens and starts counting, or throws.
  Service(const ServiceOptions& options, Messages messages);

  const ListenAddress& address() const { return listener_.address(); }
  const CpuCoverage& initial_coverage() const { return exporter_.initial_coverage(); }
  // Serves requests until `stop_fd` becomes readable.
  void run(int stop_fd);

 private:
  std::optional<HttpResponse> validate_request(const HttpRequest& request) const;
  OnDisconnect route(const HttpRequest& request, Respond respond);
  void write_own_metrics(Exposition& out) const;

  std::string build_id_;
  std::uint64_t started_ns_;
  WarningLog log_;
  Listener listener_;
  AccessPolicy access_;
  // The profiler's and the exporter's threads respond through the server, so it must outlive them.
  HttpServer http_;
  Profiler profiler_;
  Exporter exporter_;
};

}  // namespace perftally
