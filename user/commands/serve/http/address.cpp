#include "commands/serve/http/address.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {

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

}  // namespace perftally
