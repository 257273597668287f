// The secret that clients present for a profile, and the file that holds it.
#pragma once

#include <string>
#include <string_view>

#include "base/messages.h"

namespace perftally {

class Token {
 public:
  // Reads the file's single line and trims it. Throws if the file is empty or has more lines.
  static Token read(const std::string& path, const Messages& messages);

  // Whether an Authorization header holds the secret, as a bearer token or a basic-auth password.
  bool is_in(std::string_view authorization) const;

 private:
  explicit Token(std::string_view secret) : secret_(secret) {}

  // A constant-time comparison: its duration depends only on the length of `presented`.
  bool equals(std::string_view presented) const;

  std::string secret_;
};

}  // namespace perftally
