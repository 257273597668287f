// The address of --listen, and the socket on which the server listens there.
#pragma once

#include "base/fd.h"
#include "commands/serve/http/peer.h"

namespace perftally {

struct ListenAddress {
  // A host name or an IP address, without brackets. Empty for every address of the machine.
  std::string host = "127.0.0.1";
  // 0 for any free port.
  std::uint16_t port = 9778;

  std::string text() const;
};

// HOST:PORT, [IPV6]:PORT, :PORT for every address, or PORT alone for loopback.
ListenAddress parse_listen_address(std::string_view typed);

class Listener {
 public:
  // Throws, with a hint, if it cannot listen there.
  explicit Listener(const ListenAddress& wanted);

  int fd() const { return fd_.get(); }
  // The numeric address, with the port that the kernel assigned.
  const ListenAddress& address() const { return address_; }
  bool is_on_loopback() const {
    const std::optional<IpAddress> ip = IpAddress::parse(address_.host);
    return ip && ip->is_loopback();
  }

  // Never blocks. Returns a file descriptor for the caller to close, or -1 with errno set.
  int accept() const;

 private:
  Fd fd_;
  ListenAddress address_;
};

}  // namespace perftally
