// Decides which host names the server answers under, and who gets a profile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/serve/http/http.h"
#include "commands/serve/http/token.h"

namespace perftally {

struct AccessOptions {
  std::optional<Token> token;
  // Local clients need the token too.
  bool requires_token = false;
  // Beside localhost and addresses, as parse_host_name() gives them.
  std::vector<std::string> host_names;
};

// In small letters and without a port or a final dot. Throws if the text is no host name.
std::string parse_host_name(std::string_view typed);

// Both checks return the response that refuses the request, or nothing if it may go on.
class AccessPolicy {
 public:
  // `listen_host` is the host of --listen, as it was typed.
  AccessPolicy(AccessOptions options, const std::string& listen_host, bool is_loopback_only);

  // For every path. By DNS rebinding, a web page can reach loopback under a name of its own.
  std::optional<HttpResponse> check_host(const HttpRequest& request) const;
  // The kernel would let few users profile the whole machine.
  std::optional<HttpResponse> check_profile(const HttpRequest& request) const;

 private:
  bool is_known_host(const std::string& name) const;
  // Why the request needs the token, if it does.
  std::optional<std::string> reason_for_token(const HttpRequest& request) const;

  AccessOptions options_;
};

}  // namespace perftally
