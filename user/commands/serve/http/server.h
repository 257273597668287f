// The HTTP server of `serve`. One thread serves every client and never blocks on one. It uses
// Boost.Beast, whose deadlines cover a whole request; a pool of blocking threads could be exhausted
// by clients that send slowly.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "commands/serve/http/listener.h"

namespace perftally {

struct HttpRequest {
  std::string method;
  std::string path;
  // What follows the "?", as it was sent.
  std::string query;
  // The names are in lower case. The values of a repeated header are joined with commas.
  std::map<std::string, std::string> headers;
  bool is_http_1_0 = false;
  // The client's socket. It is valid only during the handler's call.
  int socket = -1;

  // Returns "" if the request has no such header.
  std::string_view header(const std::string& name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string type;
  // Several responses may share one body. Null for a HEAD response of unknown length.
  std::shared_ptr<const std::string> body;
  std::vector<std::pair<std::string, std::string>> headers;
};

HttpResponse text_response(unsigned status, std::string text,
                           std::string_view type = "text/plain; charset=utf-8");
// One line of text, marked so that `go tool pprof` shows it.
HttpResponse error_response(unsigned status, const std::string& why);

// Sends the response. Any thread may call it, once, while the server exists.
using Respond = std::function<void(HttpResponse)>;
// Called if the client leaves before its response.
using OnDisconnect = std::function<void()>;
// A handler must not block. If it returns no OnDisconnect, a client that has only shut down its
// sending side still gets its response.
using HttpHandler = std::function<OnDisconnect(const HttpRequest&, Respond)>;

struct HttpLimits {
  // Deadlines for the whole request and the whole response, however slowly the bytes move.
  std::chrono::milliseconds request_time{10'000};
  std::chrono::milliseconds response_time{30'000};
  // Above either limit, the clients that have kept the server waiting longest are dropped.
  std::size_t connections = 256;
  std::size_t response_bytes = 8 << 20;
};

// Each connection carries one request.
class HttpServer {
 public:
  // The caller must block SIGPIPE.
  explicit HttpServer(const Listener& listener);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Any thread may call these two.
  std::size_t connections() const { return connections_; }
  // The number of clients that were dropped because of a limit.
  std::uint64_t dropped() const { return dropped_; }

  // Serves requests until `stop_fd` becomes readable.
  void run(const HttpLimits& limits, HttpHandler handler, int stop_fd);

 private:
  class Loop;
  std::atomic<std::size_t> connections_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::unique_ptr<Loop> loop_;
};

}  // namespace perftally
