// Defers the warnings and the command's output that would garble the screen of `top`. The
// destructors print them, after the terminal has been restored.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/messages.h"
#include "base/temp_file.h"

namespace perftally {

// Keeps each distinct warning once. Any thread may add a warning.
class DeferredWarnings {
 public:
  DeferredWarnings() = default;
  DeferredWarnings(const DeferredWarnings&) = delete;
  DeferredWarnings& operator=(const DeferredWarnings&) = delete;
  ~DeferredWarnings();

  // With `verbose`, the explanations of -v are kept too.
  Messages messages(bool verbose);
  std::vector<std::string> all() const;
  // The latest warning, if it has come since the last call.
  std::optional<std::string> take_latest();

 private:
  struct Entry {
    std::string text;
    bool is_warning;
  };

  void add(const std::string& text, bool is_warning);

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::uint64_t dropped_ = 0;
  std::optional<std::string> latest_;
};

// Collects what a launched command would write to the terminal, in an unlinked file in TMPDIR.
class DeferredOutput {
 public:
  DeferredOutput() = default;
  DeferredOutput(const DeferredOutput&) = delete;
  DeferredOutput& operator=(const DeferredOutput&) = delete;
  ~DeferredOutput();

  // Call this in the child. Its input becomes /dev/null, since the keyboard belongs to `top`.
  void redirect() const;

 private:
  TempFile file_;
};

}  // namespace perftally
