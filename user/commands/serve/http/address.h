// The address of --listen, and its parser.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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

}  // namespace perftally
