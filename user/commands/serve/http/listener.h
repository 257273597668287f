// The socket on which the server listens.
#pragma once

#include "base/fd.h"
#include "commands/serve/http/address.h"
#include "commands/serve/http/peer.h"

namespace perftally {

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
