#include "commands/serve/http/server.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <list>
#include <set>

#include "base/strings.h"

namespace perftally {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

namespace {

HttpRequest to_http_request(const http::request<http::empty_body>& message, int socket) {
  HttpRequest request{.method = std::string(message.method_string()),
                      .is_http_1_0 = message.version() == 10,
                      .socket = socket};
  for (const auto& field : message) {
    const auto [found, is_new] =
        request.headers.try_emplace(lower(std::string(field.name_string())));
    found->second.append(is_new ? "" : ", ").append(std::string(field.value()));
  }
  // HTTP/1.1 requires a server to accept a whole URL as the target. Its host then replaces the Host
  // header.
  std::string target(message.target());
  if (const std::size_t scheme = target.find("://");
      !target.starts_with('/') && scheme != std::string::npos) {
    target.erase(0, scheme + 3);
    request.headers["host"] = target.substr(0, target.find_first_of("/?"));
    target.erase(0, request.headers["host"].size());
    if (!target.starts_with('/')) target.insert(0, "/");
  }
  const std::size_t mark = std::min(target.find('?'), target.size());
  request.path = target.substr(0, mark);
  request.query = target.substr(std::min(mark + 1, target.size()));
  return request;
}

}  // namespace

class HttpServer::Loop {
 public:
  Loop(const Listener& listener, HttpServer& server) : listener_(listener), server_(server) {}

  void run(const HttpLimits& limits, HttpHandler handler, int stop_fd) {
    limits_ = limits;
    handler_ = std::move(handler);
    Stream stop(io_, fcntl(stop_fd, F_DUPFD_CLOEXEC, 0));
    stop.async_wait(Stream::wait_read, [&](error_code) { io_.stop(); });
    listen_socket_.assign(fcntl(listener_.fd(), F_DUPFD_CLOEXEC, 0));
    accept();
    io_.run();
    while (!clients_.empty()) close(clients_.front());
  }

 private:
  using Stream = asio::posix::stream_descriptor;
  static constexpr std::size_t kMaxRequestBytes = 8192;

  struct Client;
  using ClientPtr = std::shared_ptr<Client>;
  struct Client {
    explicit Client(asio::io_context& io) : socket(io), deadline(io) {}

    Stream socket;
    asio::steady_timer deadline;
    std::list<ClientPtr>::iterator position;
    boost::beast::flat_buffer input{kMaxRequestBytes};
    http::request_parser<http::empty_body> parser;
    // The client is waiting for its response, so no deadline applies.
    bool awaits_handler = false;
    bool is_answered = false;
    bool has_ended_input = false;
    OnDisconnect on_disconnect;
    std::string head;
    std::shared_ptr<const std::string> body;
  };

  // Accepts one client per pass of the event loop, so that earlier clients are read in between.
  void accept() {
    if (const int fd = listener_.accept(); fd >= 0) {
      add_client(fd);
      asio::post(io_, [this] { accept(); });
    } else if (errno == EAGAIN) {
      listen_socket_.async_wait(Stream::wait_read, [this](error_code) { accept(); });
    } else {
      if (errno == EMFILE && !clients_.empty() && !slowest()->awaits_handler) drop(slowest());
      retry_timer_.expires_after(std::chrono::milliseconds(20));
      retry_timer_.async_wait([this](error_code) { accept(); });
    }
  }

  ClientPtr slowest() const {
    const auto found = std::ranges::find(clients_, false, &Client::awaits_handler);
    return found != clients_.end() ? *found : clients_.back();
  }

  void add_client(int fd) {
    if (clients_.size() >= limits_.connections) drop(slowest());
    const auto client = std::make_shared<Client>(io_);
    error_code error;
    client->socket.assign(fd, error);  // NOLINT(bugprone-unused-return-value): it returns `error`
    if (error) return void(::close(fd));
    client->position = clients_.insert(clients_.end(), client);
    server_.connections_ = clients_.size();
    set_deadline(client, limits_.request_time);
    http::async_read_header(client->socket, client->input, client->parser,
                            [this, client](error_code result, std::size_t) {
                              if (client->socket.is_open()) handle_request(client, result);
                            });
  }

  void set_deadline(const ClientPtr& client, std::chrono::milliseconds time) {
    client->deadline.expires_after(time);
    client->deadline.async_wait([this, client](error_code error) {
      if (error || client->awaits_handler ||
          client->deadline.expiry() > std::chrono::steady_clock::now())
        return;
      drop(client);
    });
  }

  void handle_request(const ClientPtr& client, error_code error) {
    const bool is_malformed = error.category() == error_code(http::error::bad_method).category() &&
                              error != http::error::end_of_stream;
    if (error && !is_malformed) return close(client);
    watch_for_disconnect(client);
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return send(client, text_response(431, fmt::format("a request may have at most {} bytes\n",
                                                         kMaxRequestBytes)));
    if (error) return send(client, text_response(400, "this is not a plain HTTP/1 request\n"));
    if (client->parser.get().count(http::field::host) > 1)
      return send(client, text_response(400, "a request may have only one Host header\n"));

    client->awaits_handler = true;
    client->on_disconnect =
        handler_(to_http_request(client->parser.get(), client->socket.native_handle()),
                 [this, weak = std::weak_ptr(client)](HttpResponse response) {
                   asio::post(io_, [this, weak, response = std::move(response)] {
                     if (const ClientPtr waiting = weak.lock()) send(waiting, response);
                   });
                 });
  }

  // Keeps reading, to notice a disconnect. Closing a socket with unread input would also truncate
  // the response.
  void watch_for_disconnect(const ClientPtr& client) {
    client->socket.async_read_some(
        asio::buffer(discarded_), [this, client](error_code error, std::size_t) {
          if (!error) return watch_for_disconnect(client);
          client->has_ended_input = true;
          if (error != asio::error::eof || client->on_disconnect || client->is_answered)
            close(client);
        });
  }

  static std::string format_header(const HttpResponse& response) {
    std::string head = fmt::format(
        "HTTP/1.1 {} {}\r\nConnection: close\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\nContent-Type: {}\r\n",
        response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
        response.type);
    head += fmt::format("Date: {:%a, %d %b %Y %T} GMT\r\n", fmt::gmtime(std::time(nullptr)));
    if (response.body) head += fmt::format("Content-Length: {}\r\n", response.body->size());
    for (const auto& [name, value] : response.headers)
      head += fmt::format("{}: {}\r\n", name, value);
    return head + "\r\n";
  }

  void send(const ClientPtr& client, const HttpResponse& response) {
    if (!client->socket.is_open()) return;
    client->awaits_handler = false;
    client->on_disconnect = nullptr;
    clients_.splice(clients_.end(), clients_, client->position);
    client->head = format_header(response);
    if (client->parser.get().method() != http::verb::head) client->body = response.body;
    set_deadline(client, limits_.response_time);
    const std::array<asio::const_buffer, 2> parts{
        asio::buffer(std::as_const(client->head)),
        client->body ? asio::buffer(*client->body) : asio::const_buffer()};
    asio::async_write(client->socket, parts, [this, client](error_code error, std::size_t) {
      client->body.reset();
      client->is_answered = true;
      if (!error) shutdown(client->socket.native_handle(), SHUT_WR);
      if (error || client->has_ended_input) close(client);
    });
    limit_responses();
  }

  // Limits the memory of unsent responses. The newest few stay whatever their size, or two large
  // scrapes would evict each other.
  void limit_responses() {
    constexpr std::size_t kAlwaysKept = 4;
    std::set<const std::string*> kept;
    std::size_t bytes = 0;
    for (const ClientPtr& client : std::vector(clients_.rbegin(), clients_.rend())) {
      const std::string* body = client->body.get();
      if (body == nullptr || kept.contains(body)) continue;
      bytes += body->size();
      if (bytes > limits_.response_bytes && kept.size() >= kAlwaysKept)
        drop(client);
      else
        kept.insert(body);
    }
  }

  // Closes with a TCP reset, so that the kernel frees the unsent response.
  void drop(const ClientPtr& client) {
    if (!client->socket.is_open()) return;
    const linger reset_on_close{.l_onoff = 1};
    setsockopt(client->socket.native_handle(), SOL_SOCKET, SO_LINGER, &reset_on_close,
               sizeof reset_on_close);
    ++server_.dropped_;
    close(client);
  }

  void close(const ClientPtr& client) {
    if (!client->socket.is_open()) return;
    error_code ignored;
    client->socket.close(ignored);  // NOLINT(bugprone-unused-return-value)
    client->deadline.cancel();
    if (const OnDisconnect on_disconnect = std::exchange(client->on_disconnect, nullptr))
      on_disconnect();
    server_.connections_ = clients_.size() - 1;
    clients_.erase(client->position);
  }

  const Listener& listener_;
  HttpServer& server_;
  HttpLimits limits_;
  HttpHandler handler_;
  asio::io_context io_{1};
  Stream listen_socket_{io_};
  asio::steady_timer retry_timer_{io_};
  // Ordered by when each client began to keep the server waiting.
  std::list<ClientPtr> clients_;
  std::array<char, 4096> discarded_{};
};

HttpResponse text_response(unsigned status, std::string text, std::string_view type) {
  return {status, std::string(type), std::make_shared<const std::string>(std::move(text))};
}

HttpResponse error_response(unsigned status, const std::string& why) {
  HttpResponse response = text_response(status, why + "\n");
  response.headers = {{"X-Go-Pprof", "1"}};
  return response;
}

std::string_view HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpServer::HttpServer(const Listener& listener) : loop_(std::make_unique<Loop>(listener, *this)) {}

HttpServer::~HttpServer() = default;

void HttpServer::run(const HttpLimits& limits, HttpHandler handler, int stop_fd) {
  loop_->run(limits, std::move(handler), stop_fd);
}

}  // namespace perftally
