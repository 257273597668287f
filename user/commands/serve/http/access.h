// The access rules of `serve`: which Host headers it accepts, and which clients get a profile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/serve/http/server.h"
#include "commands/serve/http/token.h"

namespace perftally {

struct AccessOptions {
  std::optional<Token> token;
  // Local clients need the token too. This exists because a relay that root runs, such as socat or
  // `ssh -L`, cannot be distinguished from a direct client.
  bool requires_token = false;
  // The names to accept besides localhost and IP addresses, as parse_host_name() returns them.
  std::vector<std::string> host_names;
};

// Returns the name in lower case, without a port or a final dot. Throws if it is not a host name.
std::string parse_host_name(std::string_view typed);

// check_host() and check_profile() return the response that refuses the request, or nothing if it
// is allowed.
class AccessPolicy {
 public:
  // `listen_host` is the host of --listen, as it was typed.
  AccessPolicy(AccessOptions options, const std::string& listen_host, bool is_loopback_only);

  // Applies to every path. With DNS rebinding, a web page can reach loopback under its own name.
  std::optional<HttpResponse> check_host(const HttpRequest& request) const;
  // Applies to profiles, since the kernel would let few users profile the whole machine.
  std::optional<HttpResponse> check_profile(const HttpRequest& request) const;

 private:
  bool is_known_host(const std::string& name) const;
  // Why the request needs the token, if it does.
  std::optional<std::string> reason_for_token(const HttpRequest& request) const;

  AccessOptions options_;
};

}  // namespace perftally
