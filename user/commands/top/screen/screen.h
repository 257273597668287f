// The terminal as a full screen, which is given back whenever the job stops or ends.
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
    // The screen has another size, or has lost what it showed.
    bool needs_drawing = false;
    bool closed = false;
  };

  // Blocks the signals of job control and resizing for good, so make it before any lasting thread.
  // Leaves the terminal alone until take().
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Returns whether it has the terminal, which a job in the background has not.
  bool take();
  void give_back();

  // Readable when read() has news.
  int fd() const { return watch_.get(); }
  // Does not wait, except that it stops the process at Ctrl-Z.
  Input read();

  // Of the terminal when it was last ours.
  ScreenSize size() const { return size_; }
  const Typesetter& type() const { return type_; }
  // Only while it has the terminal.
  void draw(const std::vector<ScreenLine>& lines) const;
  // As plain text on standard output, after give_back().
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
