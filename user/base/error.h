// The one way in which perftally reports a failure: what went wrong, and what to do about it.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace perftally {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  // The suggested fix. Empty if none is known.
  const std::string& hint() const { return hint_; }
  // "MESSAGE; HINT", for a warning or a line of a log.
  std::string with_hint() const { return hint_.empty() ? what() : what() + ("; " + hint_); }

 private:
  std::string hint_;
};

// An engine cannot work with this kernel, these privileges or this request. The session catches
// this and tries the next engine.
class Unavailable : public Error {
 public:
  using Error::Error;
};

std::string describe_errno(int code);

// Builds the error "ACTION: strerror(code)".
Error system_error(std::string_view action, int code, std::string hint = {});

}  // namespace perftally
