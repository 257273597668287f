// The secret that clients present for a profile, and the file that holds it.
#pragma once

#include <string>
#include <string_view>

#include "base/messages.h"

namespace perftally {

class Token {
 public:
  // The file's one line, without the blanks around it. Throws if it has none, or more.
  static Token read(const std::string& path, const Messages& messages);

  // Whether the value of an Authorization header has it, as a bearer token or a basic-auth
  // password.
  bool is_in(std::string_view authorization) const;

 private:
  explicit Token(std::string_view secret) : secret_(secret) {}

  // Its time depends only on the length of `presented`.
  bool equals(std::string_view presented) const;

  std::string secret_;
};

}  // namespace perftally
