// Shows a line of progress on a terminal that a launched command may also be writing to.
#pragma once

#include <string_view>

namespace perftally {

// If the terminal is shared with a command, the line occupies the bottom row, and only the other
// rows scroll. The cursor stays where the command left it.
// After SIGKILL, the bottom row stays reserved until the user runs `reset`.
class ProgressLine {
 public:
  explicit ProgressLine(bool shares_terminal) : shares_terminal_(shares_terminal) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { hide(); }

  // Whether standard error is a terminal that can move its cursor.
  static bool is_supported();

  // Shows nothing while perftally is in the background, or while a program such as an editor has
  // the terminal in raw mode.
  void show(std::string_view text) const;
  void hide() const;

 private:
  bool shares_terminal_;
};

}  // namespace perftally
