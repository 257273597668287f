// A plain HTTP client on loopback that can also misbehave, and a reader of Prometheus's format.
// All is inline, since the lab's tests use it too.
#pragma once

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

#include "base/fd.h"

namespace perftally::test {

struct Reply {
  // 0 if the server closed without one.
  int status = 0;
  std::string head;
  std::string body;
};

inline Reply parse_reply(const std::string& text) {
  const std::size_t end = text.find("\r\n\r\n");
  if (end == std::string::npos) return {};
  return {std::stoi(text.substr(text.find(' '))), text.substr(0, end + 2), text.substr(end + 4)};
}

class Connection {
 public:
  explicit Connection(int port, const char* host = "127.0.0.1") {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* place = nullptr;
    if (getaddrinfo(host, std::to_string(port).c_str(), &hints, &place) != 0)
      throw std::runtime_error("no address");
    fd_ = Fd(socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int result = connect(fd_.get(), place->ai_addr, place->ai_addrlen);
    freeaddrinfo(place);
    if (result != 0) throw std::runtime_error("cannot connect to port " + std::to_string(port));
  }

  bool send(std::string_view bytes) const {
    return ::send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }
  void ask(const std::string& target, const std::string& method = "GET") const {
    send(method + " " + target + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
  }
  void end_input() const { shutdown(fd_.get(), SHUT_WR); }
  bool has_input() const { return is_ready(fd_.get(), POLLIN); }
  bool was_closed() const { return is_ready(fd_.get(), POLLRDHUP); }

  Reply reply() const {
    std::string text;
    std::array<char, 16384> block{};
    for (;;) {
      if (!is_ready(fd_.get(), POLLIN, 120'000)) throw std::runtime_error("no reply came");
      const ssize_t size = read(fd_.get(), block.data(), block.size());
      if (size <= 0) break;
      text.append(block.data(), static_cast<std::size_t>(size));
    }
    return parse_reply(text);
  }

 private:
  Fd fd_;
};

inline Reply fetch(int port, const std::string& target, const std::string& method = "GET") {
  const Connection connection(port);
  connection.ask(target, method);
  return connection.reply();
}

class Scrape {
 public:
  // Throws if a series stands twice.
  explicit Scrape(std::string body) : text(std::move(body)) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#')) continue;
      const std::size_t space = line.rfind(' ');
      if (!values.emplace(line.substr(0, space), std::stold(line.substr(space))).second)
        throw std::runtime_error("twice: " + line);
    }
  }

  // With its labels as they are written. Throws if there is none.
  long double operator[](const std::string& series) const {
    if (!values.contains(series)) throw std::runtime_error("no " + series + " in:\n" + text);
    return values.at(series);
  }

  // By the text between the braces.
  std::map<std::string, long double> series_of(const std::string& metric) const {
    std::map<std::string, long double> found;
    for (const auto& [name, value] : values)
      if (name.starts_with(metric + "{"))
        found[name.substr(metric.size() + 1, name.size() - metric.size() - 2)] = value;
    return found;
  }

  long double sum_of(const std::string& metric) const {
    long double sum = 0;
    for (const auto& [labels, value] : series_of(metric)) sum += value;
    return sum;
  }

  // overall - series - unattributed, for a name such as "page_faults_total".
  long double imbalance(const std::string& name) const {
    return (*this)["perftally_overall_" + name] - sum_of("perftally_" + name) -
           (*this)["perftally_unattributed_" + name];
  }

  std::string text;
  std::map<std::string, long double> values;
};

}  // namespace perftally::test
