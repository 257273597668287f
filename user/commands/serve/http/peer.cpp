#include "commands/serve/http/peer.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>

#include "base/fd.h"
#include "base/strings.h"

namespace perftally {
namespace {

IpAddress mapped_address(std::uint32_t ipv4) {
  IpAddress address;
  address.bytes.s6_addr32[2] = htonl(0xffff);
  address.bytes.s6_addr32[3] = ipv4;
  return address;
}

bool is_ipv4(const IpAddress& address) {
  return IN6_IS_ADDR_V4MAPPED(&address.bytes);
}

std::optional<Endpoint> endpoint_from(decltype(&getsockname) get_name, int socket) {
  sockaddr_storage name{};
  socklen_t size = sizeof name;
  if (get_name(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0) return std::nullopt;
  if (name.ss_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(name);
    return Endpoint{mapped_address(ipv4.sin_addr.s_addr), ntohs(ipv4.sin_port)};
  }
  const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(name);
  return Endpoint{{ipv6.sin6_addr}, ntohs(ipv6.sin6_port)};
}

// Formats an endpoint as /proc/net/tcp or /proc/net/tcp6 prints it.
std::string format_proc_endpoint(const Endpoint& endpoint, bool as_ipv6) {
  std::string text;
  for (std::size_t word = as_ipv6 ? 0 : 3; word < 4; ++word)
    text += fmt::format("{:08X}", endpoint.address.bytes.s6_addr32[word]);
  return fmt::format("{}:{:04X}", text, endpoint.port);
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const std::string terminated(text);
  if (in_addr ipv4{}; inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1)
    return mapped_address(ipv4.s_addr);
  if (IpAddress ipv6; inet_pton(AF_INET6, terminated.c_str(), &ipv6.bytes) == 1) return ipv6;
  return std::nullopt;
}

bool IpAddress::is_loopback() const {
  return is_ipv4(*this) ? bytes.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&bytes);
}

std::optional<Endpoint> local_endpoint(int socket) {
  return endpoint_from(getsockname, socket);
}

std::optional<Endpoint> peer_endpoint(int socket) {
  return endpoint_from(getpeername, socket);
}

std::optional<Uid> socket_owner_by_sock_diag(const Endpoint& source, const Endpoint& destination) {
  const bool ipv4 = is_ipv4(source.address);
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = static_cast<std::uint8_t>(ipv4 ? AF_INET : AF_INET6),
             .sdiag_protocol = IPPROTO_TCP,
             .idiag_states = ~0U,
             .id = {.idiag_sport = htons(source.port),
                    .idiag_dport = htons(destination.port),
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  const std::size_t skipped = ipv4 ? 12 : 0;
  std::memcpy(request.body.id.idiag_src, &source.address.bytes.s6_addr[skipped], 16 - skipped);
  std::memcpy(request.body.id.idiag_dst, &destination.address.bytes.s6_addr[skipped], 16 - skipped);

  // The kernel answers within send(). The attributes after the message are cut off.
  const Fd netlink(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  if (send(netlink.get(), &request, sizeof request, 0) < 0 ||
      recv(netlink.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // If there is no such connection, the kernel describes a socket that listens at `source`. A
  // closed socket has no inode, and appears to be root's.
  if (reply.body.id.idiag_dport != request.body.id.idiag_dport || reply.body.idiag_inode == 0)
    return std::nullopt;
  return Uid{reply.body.idiag_uid};
}

std::optional<Uid> socket_owner_by_proc(const Endpoint& source, const Endpoint& destination) {
  constexpr std::size_t kUidField = 7;
  constexpr std::size_t kInodeField = 9;
  // An IPv6 socket may be connected to a mapped IPv4 address.
  for (const bool ipv6 : {false, true}) {
    if (!ipv6 && !is_ipv4(source.address)) continue;
    const std::string wanted = fmt::format(": {} {} ", format_proc_endpoint(source, ipv6),
                                           format_proc_endpoint(destination, ipv6));
    std::ifstream table(ipv6 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp");
    for (std::string line; std::getline(table, line);) {
      if (line.find(wanted) == std::string::npos) continue;
      const std::vector<std::string_view> fields = split(line, " ");
      if (fields.size() <= kInodeField || fields[kInodeField] == "0") continue;
      if (const auto uid = parse_digits(fields[kUidField], 10))
        return Uid{static_cast<std::uint32_t>(*uid)};
    }
  }
  return std::nullopt;
}

std::optional<Uid> local_peer_uid(int socket) {
  const std::optional<Endpoint> own = local_endpoint(socket);
  const std::optional<Endpoint> peer = peer_endpoint(socket);
  // A transparent proxy's socket is local too, but bears its client's address.
  if (!own || !peer || (!peer->address.is_loopback() && peer->address != own->address))
    return std::nullopt;
  const bool has_sock_diag = socket_owner_by_sock_diag(*own, *peer).has_value();
  const std::optional<Uid> owner =
      has_sock_diag ? socket_owner_by_sock_diag(*peer, *own) : socket_owner_by_proc(*peer, *own);
  // After a reset, another socket may have taken the peer's port.
  return peer_endpoint(socket) ? owner : std::nullopt;
}

}  // namespace perftally
