// A line of progress on the terminal, which a launched command may be writing to as well.
#pragma once

#include <string_view>

namespace perftally {

// Beside a command, the line takes the bottom row, and the other rows scroll without it. The cursor
// stays where the command left it.
class ProgressLine {
 public:
  explicit ProgressLine(bool beside_command) : beside_command_(beside_command) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { hide(); }

  // Whether standard error is a terminal that can move its cursor.
  static bool is_possible();

  // Shows nothing while perftally is in the background, or a program such as an editor has the
  // terminal in a mode of its own.
  void show(std::string_view text) const;
  void hide() const;

 private:
  bool beside_command_;
};

}  // namespace perftally
