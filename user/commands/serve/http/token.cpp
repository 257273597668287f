#include "commands/serve/http/token.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <cerrno>

#include "base/error.h"
#include "base/fd.h"
#include "base/strings.h"
#include "symbols/files/file_access.h"

namespace perftally {
namespace {

// A token of this size still fits in a request after base64 encoding.
constexpr std::size_t kMaxTokenFileBytes = 4096;
constexpr std::size_t kMinSafeTokenBytes = 16;

constexpr const char* kTokenHint =
    "write one line of random text to it, such as that of /proc/sys/kernel/random/uuid";

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  bytes.resize(boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

}  // namespace

Token Token::read(const std::string& path, const Messages& messages) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  if (const int code = file ? read_all(file.get(), text, kMaxTokenFileBytes) : errno)
    throw system_error(fmt::format("cannot read the token file '{}'", path), code,
                       code == EACCES
                           ? fmt::format("serve runs as user {0} and group {1}; `chgrp {1}` and "
                                         "`chmod 640` let it read the file",
                                         geteuid(), getegid())
                           : std::string("make that a file, and ") + kTokenHint);
  const auto invalid = [&](std::string_view why) {
    return Error(fmt::format("the token file '{}' {}", path, why), kTokenHint);
  };
  if (text.size() > kMaxTokenFileBytes)
    throw invalid(fmt::format("has more than {} bytes", kMaxTokenFileBytes));
  const std::string_view secret = trim(without_byte_order_mark(text));
  if (secret.empty()) throw invalid("is empty");
  if (std::ranges::any_of(secret, [](unsigned char letter) {
        return letter < ' ' && kBlanks.find(static_cast<char>(letter)) == std::string_view::npos;
      }))
    throw invalid("is not text in UTF-8");
  if (secret.find_first_of("\r\n") != std::string_view::npos)
    throw invalid("has more than one line");

  if (secret.size() < kMinSafeTokenBytes)
    messages.warn(fmt::format("the token in '{}' is short enough to guess; {}", path, kTokenHint));
  if (is_world_readable(file.get()))
    messages.warn(fmt::format(
        "every user can read the token in '{}', and so take profiles; `chmod o-r` that file",
        path));
  return Token(secret);
}

bool Token::equals(std::string_view presented) const {
  // The compiler must not end the loop at the first difference.
  volatile std::size_t difference = presented.size() ^ secret_.size();
  for (std::size_t at = 0; at < presented.size(); ++at)
    difference =
        difference | static_cast<unsigned char>(presented[at] ^ secret_[at % secret_.size()]);
  return difference == 0;
}

bool Token::is_in(std::string_view authorization) const {
  const std::string_view scheme = authorization.substr(0, authorization.find_first_of(kBlanks));
  const std::string_view credentials = trim(authorization.substr(scheme.size()));
  if (equals_ignore_case(scheme, "Bearer")) return equals(credentials);
  if (!equals_ignore_case(scheme, "Basic")) return false;
  const std::string user_and_password = decode_base64(credentials);
  const std::size_t colon = user_and_password.find(':');
  // Some clients send a password file with its line end.
  return colon != std::string::npos &&
         equals(trim(std::string_view(user_and_password).substr(colon + 1)));
}

}  // namespace perftally
