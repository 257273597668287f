// An HTTP server on one thread that never waits for a client. It keeps Boost.Beast in one file.
#pragma once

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
  // By name, in small letters. The values of a repeated header are joined with commas.
  std::map<std::string, std::string> headers;
  bool is_http_1_0 = false;
  // The connection, for the time of the handler's call.
  int socket = -1;

  // Empty if there is none.
  std::string_view header(const std::string& name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  // Several responses may share it. Null for a HEAD whose length is not known.
  std::shared_ptr<const std::string> body;
  std::vector<std::pair<std::string, std::string>> headers;
};

HttpResponse text_response(unsigned status, std::string text);
// One line of text, marked so that `go tool pprof` shows it.
HttpResponse error_response(unsigned status, const std::string& why);

// Any thread may call it, once, while the server exists.
using Respond = std::function<void(HttpResponse)>;
// Called if the client leaves before its response.
using Abandon = std::function<void()>;
// It must not wait. Without an Abandon, a client that has closed only its own half is still
// answered.
using HttpHandler = std::function<Abandon(const HttpRequest&, Respond)>;

struct HttpLimits {
  // For the whole of each, however the bytes trickle.
  std::chrono::milliseconds request_time{10'000};
  std::chrono::milliseconds response_time{30'000};
  // Beyond either, the clients that have kept the server waiting for longest are dropped.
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

  // Any thread may ask for these two.
  std::size_t connections() const;
  // The clients that broke one of the limits.
  std::uint64_t dropped() const;

  // Serves until the descriptor turns readable.
  void run(const HttpLimits& limits, HttpHandler handler, int stop_fd);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace perftally
