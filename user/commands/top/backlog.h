// Holds back what would garble the screen of `top`, and prints it when that has ended.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/messages.h"
#include "base/scratch_file.h"

namespace perftally {

// Each text is kept once. Any thread may warn.
class HeldWarnings {
 public:
  HeldWarnings() = default;
  HeldWarnings(const HeldWarnings&) = delete;
  HeldWarnings& operator=(const HeldWarnings&) = delete;
  ~HeldWarnings();

  // With `verbose`, explanations are kept among them.
  Messages messages(bool verbose);
  std::vector<std::string> all() const;
  // The latest warning, if it has come since the last call.
  std::optional<std::string> take_news();

 private:
  struct Held {
    std::string text;
    bool is_warning;
  };

  void add(const std::string& text, bool is_warning);

  mutable std::mutex mutex_;
  std::vector<Held> held_;
  std::uint64_t dropped_ = 0;
  std::optional<std::string> news_;
};

// What a launched command writes to the terminal.
class HeldOutput {
 public:
  HeldOutput() = default;
  HeldOutput(const HeldOutput&) = delete;
  HeldOutput& operator=(const HeldOutput&) = delete;
  ~HeldOutput();

  // In the child. It gets no input either, since the keys are for `top`.
  void redirect() const;

 private:
  ScratchFile file_;
};

}  // namespace perftally
