#include "commands/serve/http/listener.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

void set_socket_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// Empty, with errno set, if the kernel refuses.
Fd listen_at(const addrinfo& candidate) {
  Fd fd(socket(candidate.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) return fd;
  // Without this, a restart would have to wait for old connections to leave TIME_WAIT.
  set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (candidate.ai_family == AF_INET6) set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Connections inherit this. The kernel would hold megabytes for each client that does not read.
  set_socket_option(fd, SOL_SOCKET, SO_SNDBUF, 64 * 1024);
  if (bind(fd.get(), candidate.ai_addr, candidate.ai_addrlen) == 0 &&
      listen(fd.get(), SOMAXCONN) == 0)
    return fd;
  const int code = errno;
  fd = {};
  errno = code;
  return fd;
}

Fd listen_on_host(const std::string& host, const ListenAddress& wanted) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(host.c_str(), std::to_string(wanted.port).c_str(), &hints, &found))
    throw Error(fmt::format("cannot listen on {}: {}", wanted.text(), gai_strerror(code)),
                "give --listen one of this machine's addresses, such as 127.0.0.1");
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* candidate = found; candidate != nullptr; candidate = candidate->ai_next)
    if (Fd fd = listen_at(*candidate); fd || errno == EADDRINUSE) return fd;
  return {};
}

std::string listening_hint(int code, std::uint16_t port) {
  if (code == EADDRINUSE)
    return fmt::format(
        "choose another port with --listen; `ss -ltnp sport = :{}` shows who has this one", port);
  if (code == EACCES) return "choose a port from 1024 up, or run with CAP_NET_BIND_SERVICE";
  return "give --listen one of this machine's addresses, as `ip address` lists them";
}

}  // namespace

std::string ListenAddress::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

ListenAddress parse_listen_address(std::string_view typed) {
  const auto invalid = [&](std::string_view why) {
    return Error(fmt::format("--listen cannot be '{}': {}", typed, why),
                 fmt::format("give HOST:PORT, such as 127.0.0.1:{0} or [::1]:{0}; :{0} is every "
                             "address, and port 0 any that is free",
                             ListenAddress().port));
  };
  const std::string_view text = trim(typed);
  if (text.find('/') != std::string_view::npos) throw invalid("it must be an address, not a URL");

  ListenAddress address;
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = parse_digits(has_host ? text.substr(colon + 1) : text, 10);
  if (!port || *port > UINT16_MAX) throw invalid("it must end with a port from 0 to 65535");
  address.port = static_cast<std::uint16_t>(*port);
  if (!has_host) return address;

  std::string_view host = text.substr(0, colon);
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']'))
    host = host.substr(1, host.size() - 2);
  else if (host.find_first_of(":[]") != std::string_view::npos)
    throw invalid("an IPv6 address must be in brackets");
  // The resolver might give ::1 first, where most clients try 127.0.0.1.
  if (!equals_ignore_case(host, "localhost")) address.host = host;
  return address;
}

Listener::Listener(const ListenAddress& wanted)
    : fd_(listen_on_host(wanted.host.empty() ? "::" : wanted.host, wanted)) {
  if (!fd_ && wanted.host.empty() && errno == EAFNOSUPPORT) fd_ = listen_on_host("0.0.0.0", wanted);
  if (const int code = errno; !fd_)
    throw system_error("cannot listen on " + wanted.text(), code,
                       listening_hint(code, wanted.port));

  sockaddr_storage own{};
  socklen_t size = sizeof own;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getsockname(fd(), reinterpret_cast<sockaddr*>(&own), &size) != 0 ||
      getnameinfo(reinterpret_cast<sockaddr*>(&own), size, host.data(), host.size(), port.data(),
                  port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    throw system_error("cannot find the address of " + wanted.text(), errno);
  address_ = {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

int Listener::accept() const {
  return accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

}  // namespace perftally
