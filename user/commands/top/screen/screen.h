// The full-screen terminal of `top`, through curses. Its modes are restored whenever the process
// stops or ends.
#pragma once

#include <memory>

#include "base/fd.h"
#include "commands/top/screen/text.h"
#include "commands/top/view.h"

namespace perftally {

// Throws unless standard input and output are a terminal that can show a screen. Changes nothing.
void require_terminal();

class Screen {
 public:
  struct Input {
    std::vector<TopKey> keys;
    // The terminal was resized, or its contents were lost.
    bool needs_drawing = false;
    bool closed = false;
  };

  // Permanently blocks SIGWINCH, SIGTSTP and SIGCONT, so construct it before any long-lived thread.
  // The terminal is not changed until acquire().
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Switches to full-screen mode. Returns false while the process is a background job.
  bool take();
  void give_back();

  // Becomes readable when read() has something to return.
  int fd() const { return watch_.get(); }
  // Does not block, except that Ctrl-Z stops the process here.
  Input read();

  // The terminal's size when it was last acquired or resized.
  ScreenSize size() const { return size_; }
  const Typesetter& type() const { return type_; }
  // Call this only while the terminal is acquired.
  void draw(const std::vector<ScreenLine>& lines) const;
  // Prints the lines as plain text on standard output. Call this after release().
  static void print(const std::vector<ScreenLine>& lines);

 private:
  struct Curses;

  void follow_size();
  void follow_signal(int number);

  Typesetter type_;
  Fd signals_;
  Fd watch_;
  std::unique_ptr<Curses> curses_;
  bool taken_ = false;
  ScreenSize size_{80, 24};
};

}  // namespace perftally
