// Where the server listens, as users type it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace perftally {

struct ListenAddress {
  // A name or a number, without brackets. Empty for every address of the machine.
  std::string host = "127.0.0.1";
  // 0 for any that is free.
  std::uint16_t port = 9778;

  std::string text() const;
};

// HOST:PORT, [IPV6]:PORT, :PORT for every address, or PORT alone for loopback.
ListenAddress parse_listen_address(std::string_view typed);

}  // namespace perftally
