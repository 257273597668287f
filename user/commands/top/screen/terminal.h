// The full-screen terminal of `top`, through curses. Its modes are restored whenever the process
// stops or ends.
#pragma once

#include <memory>

#include "base/fd.h"
#include "commands/top/screen/text_layout.h"
#include "commands/top/view.h"

namespace perftally {

// Throws unless standard input and output are a terminal that can show a screen. Changes nothing.
void require_terminal();

class Terminal {
 public:
  struct Input {
    std::vector<TopKey> keys;
    // The terminal was resized, or its contents were lost.
    bool needs_drawing = false;
    bool closed = false;
  };

  // Permanently blocks SIGWINCH, SIGTSTP and SIGCONT, so construct it before any long-lived thread.
  // The terminal is not changed until acquire().
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Switches to full-screen mode. Returns false while the process is a background job.
  bool acquire();
  void release();

  // Becomes readable when read() has something to return.
  int fd() const { return epoll_.get(); }
  // Does not block, except that Ctrl-Z stops the process here.
  Input read();

  // The terminal's size when it was last acquired or resized.
  ScreenSize size() const { return size_; }
  const TextLayout& layout() const { return layout_; }
  // Call this only while the terminal is acquired.
  void draw(const std::vector<ScreenLine>& lines) const;
  // Prints the lines as plain text on standard output. Call this after release().
  static void print(const std::vector<ScreenLine>& lines);

 private:
  struct Curses;

  void update_size();

  TextLayout layout_;
  Fd signals_;
  Fd epoll_;
  std::unique_ptr<Curses> curses_;
  bool acquired_ = false;
  ScreenSize size_{80, 24};
};

}  // namespace perftally
