// Asks the kernel which user owns the other end of a local TCP connection. AccessPolicy uses this
// to give root a profile without a token.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace perftally {

enum class Uid : std::uint32_t {};

// An IPv4 address is held in its mapped form, ::ffff:a.b.c.d.
struct IpAddress {
  in6_addr bytes{};

  // Empty unless the text is a numeric IPv4 or IPv6 address, without brackets.
  static std::optional<IpAddress> parse(std::string_view text);
  bool is_loopback() const;
  bool operator==(const IpAddress& other) const { return IN6_ARE_ADDR_EQUAL(&bytes, &other.bytes); }
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;
};

// Empty if the socket is no longer connected.
std::optional<Endpoint> local_endpoint(int socket);
std::optional<Endpoint> peer_endpoint(int socket);

// Two ways to find the owner of the socket at `source` that is connected to `destination`. Empty if
// no process holds such a socket. The first needs the kernel's tcp_diag module, and the second
// reads the list of all sockets.
std::optional<Uid> socket_owner_by_sock_diag(const Endpoint& source, const Endpoint& destination);
std::optional<Uid> socket_owner_by_proc(const Endpoint& source, const Endpoint& destination);

// Empty if the peer is on another machine or in another network namespace, or has closed its
// socket.
std::optional<Uid> local_peer_uid(int socket);

}  // namespace perftally
