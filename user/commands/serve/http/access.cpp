#include "commands/serve/http/access.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "base/ids.h"
#include "base/strings.h"
#include "commands/serve/http/peer.h"
#include "formats/escape.h"
#include "symbols/files/file_access.h"

namespace perftally {
namespace {

struct HostAndPort {
  // In lower case, without brackets or a final dot.
  std::string name;
  // Empty if none was given.
  std::string port;
};

HostAndPort split_host(std::string_view text) {
  HostAndPort host;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']') && !IpAddress::parse(text)) {
    host.port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text.size() > 1 && text.ends_with('.')) text.remove_suffix(1);
  host.name = lower(text);
  return host;
}

bool is_proxy_header(const std::string& name) {
  constexpr std::array<std::string_view, 9> kNames{"forwarded",          "via",
                                                   "x-real-ip",          "x-client-ip",
                                                   "true-client-ip",     "cf-connecting-ip",
                                                   "x-original-uri",     "proxy-connection",
                                                   "proxy-authorization"};
  return name.starts_with("x-forwarded") || name.starts_with("x-envoy-") ||
         std::ranges::find(kNames, name) != kNames.end();
}

// A TCP relay adds no header, but its client has put the relay's address into Host.
bool is_addressed_to(const HostAndPort& host, const Endpoint& own) {
  if (!host.port.empty() && parse_digits(host.port, 10) != own.port) return false;
  if (const std::optional<IpAddress> address = IpAddress::parse(host.name))
    return address->is_loopback() || *address == own.address || host.name == "0.0.0.0" ||
           host.name == "::";
  return !host.port.empty() || host.name.empty() || host.name == "localhost";
}

// Returns the evidence that a proxy sent the request, if there is any.
std::optional<std::string> find_proxy_evidence(const HttpRequest& request) {
  for (const auto& [name, value] : request.headers)
    if (is_proxy_header(name)) return "it has the header " + name;
  // This is how nginx proxies by default: with our own address in Host, and no added header.
  if (request.is_http_1_0 && equals_ignore_case(request.header("connection"), "close"))
    return "it is in HTTP/1.0 with Connection: close";
  const std::optional<Endpoint> own = local_endpoint(request.socket);
  if (!own || !is_addressed_to(split_host(request.header("host")), *own))
    return "it is addressed to " + printable(request.header("host"));
  return std::nullopt;
}

// Another site's page could not read the profile, but it could keep the machine sampling.
bool is_from_other_site(const HttpRequest& request) {
  const std::string_view site = request.header("sec-fetch-site");
  if (!site.empty()) return site != "none" && site != "same-origin";
  for (const char* name : {"origin", "referer"}) {
    std::string_view url = request.header(name);
    if (url.empty()) continue;
    if (const std::size_t mark = url.find("://"); mark != std::string_view::npos)
      url.remove_prefix(mark + 3);
    if (!equals_ignore_case(url.substr(0, url.find('/')), request.header("host"))) return true;
  }
  return false;
}

}  // namespace

std::string parse_host_name(std::string_view typed) {
  std::string name = split_host(trim(typed)).name;
  const bool is_name =
      !name.empty() && typed.find('/') == std::string_view::npos &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
  if (!is_name && !IpAddress::parse(name))
    throw Error(fmt::format("--allow-host cannot be '{}'", typed),
                "give whole host names, such as perf.example.com, with commas between");
  return name;
}

AccessPolicy::AccessPolicy(AccessOptions options, const std::string& listen_host,
                           bool is_loopback_only)
    : options_(std::move(options)) {
  if (options_.requires_token && !options_.token)
    throw Error("--require-token needs a token", "add --token-file FILE");
  options_.host_names.push_back(split_host(listen_host).name);
  // A local scraper may use the machine's host name, which Debian resolves to 127.0.1.1.
  std::array<char, HOST_NAME_MAX + 1> own_name{};
  if (!is_loopback_only && gethostname(own_name.data(), HOST_NAME_MAX) == 0)
    options_.host_names.push_back(lower(own_name.data()));
}

// An empty name is safe, since every browser sends a Host header.
bool AccessPolicy::is_known_host(const std::string& name) const {
  return name.empty() || name == "localhost" || IpAddress::parse(name) ||
         std::ranges::find(options_.host_names, name) != options_.host_names.end();
}

std::optional<HttpResponse> AccessPolicy::check_host(const HttpRequest& request) const {
  const std::string name = split_host(request.header("host")).name;
  if (is_known_host(name)) return std::nullopt;
  const std::optional<Endpoint> own = local_endpoint(request.socket);
  if (own && !own->address.is_loopback()) return std::nullopt;
  return error_response(
      403, fmt::format("on loopback, serve does not answer under the name '{}'; use localhost or "
                       "an address, or start serve with that name in --allow-host",
                       printable(name)));
}

std::optional<std::string> AccessPolicy::reason_for_token(const HttpRequest& request) const {
  if (options_.requires_token) return "serve runs with --require-token";
  if (const std::optional<std::string> sign = find_proxy_evidence(request))
    return "this request came through a proxy, since " + *sign;
  const std::optional<Uid> uid = local_peer_uid(request.socket);
  if (!uid) return "this client is not local";
  if (!is_trusted_user(raw(*uid))) return fmt::format("this client runs as user {}", raw(*uid));
  // DNS rebinding also works on the machine's other addresses.
  if (const std::string name = split_host(request.header("host")).name; !is_known_host(name))
    return fmt::format("the name '{}' is not in --allow-host", printable(name));
  return std::nullopt;
}

std::optional<HttpResponse> AccessPolicy::check_profile(const HttpRequest& request) const {
  // This comes before the token check, since a browser adds a stored password by itself.
  if (is_from_other_site(request))
    return error_response(
        403, "a page of another site may not start a profile; enter the address yourself");
  const std::string_view authorization = request.header("authorization");
  if (options_.token && options_.token->is_in(authorization)) return std::nullopt;
  const std::optional<std::string> reason = reason_for_token(request);
  if (!reason) return std::nullopt;

  const std::string as_root =
      options_.requires_token ? "" : "ask directly as root or as serve's own user, or ";
  constexpr std::string_view kHowToSend = "as a bearer token or as the password of basic auth";
  if (!options_.token)
    return error_response(
        403, fmt::format("a profile needs a token, as {}; {}start serve with --token-file FILE and "
                         "send that file's secret {}",
                         *reason, as_root, kHowToSend));
  HttpResponse response = error_response(
      401, fmt::format("a profile needs a token, as {}{}; {}send the secret of serve's "
                       "--token-file {}",
                       *reason, authorization.empty() ? "" : ", and the one sent is wrong", as_root,
                       kHowToSend));
  for (const char* scheme : {"Basic", "Bearer"})
    response.headers.emplace_back("WWW-Authenticate",
                                  fmt::format(R"({} realm="perftally")", scheme));
  return response;
}

}  // namespace perftally
