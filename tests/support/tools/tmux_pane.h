// A terminal in a private tmux server, in which tests run `perftally top` and read the screen.
#pragma once

#include <optional>

#include "support/product.h"

namespace perftally::test {

// What a pane shows.
struct Capture {
  std::string text;

  Words lines() const;
  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
  // The number of the first line that holds the text.
  std::optional<std::size_t> find(std::string_view part) const;
  // Returns whether both texts are on the screen, with the first on an earlier line.
  bool in_order(std::string_view first, std::string_view second) const;
  // In the first line that holds `row`, the word that ends where the column's title does. Empty if
  // there is none.
  std::string cell(std::string_view row, std::string_view title) const;
  // Returns that cell as a number, or NaN.
  double number(std::string_view row, std::string_view title) const;
};

// Returns the width of the text in terminal columns, according to wcwidth().
std::size_t columns_of(const std::string& utf8);

class Pane {
 public:
  explicit Pane(int width = 80, int height = 24);

  // `launcher` is a program that starts perftally.
  void start_top(const Words& options, const Words& launcher = {},
                 const std::string& binary = kPerftally) const;
  pid_t top_pid() const;
  // Waits until top has ended or stopped, and returns the shell's $?.
  int await_status() const;

  // `keys` are tmux's names of keys.
  void press(const Words& keys) const { tmux(Words{"send-keys"} + keys); }
  void type(const std::string& text) const { press({"-l", text}); }
  // Has the shell run the line, and does not wait for it.
  void enter(const std::string& line) const;
  void resize(int width, int height) const;
  void close() const { tmux({"kill-server"}); }

  Capture capture(const Words& options = {}) const;
  // Includes the scrollback, and joins wrapped lines.
  Capture history() const { return capture({"-S", "-", "-J"}); }
  // Throws with the last capture if the condition does not come true.
  Capture await_screen(const std::function<bool(const Capture&)>& condition) const;
  Capture await_text(const std::string& part) const;
  // Keeps every byte that the terminal is sent from now on, also what is painted over later.
  void record() const { tmux({"pipe-pane", "cat >" + folder_ / "recorded"}); }
  Capture recorded() const { return {read_file(folder_ / "recorded")}; }

  // Describes the terminal's state: its stty modes, alternate screen, cursor, keypad and wrapping.
  std::string state() const;
  const std::string& first_state() const { return first_state_; }

 private:
  std::string tmux(const Words& words) const;

  TempDir folder_;
  Process server_;
  std::string first_state_;
  mutable int marks_ = 0;
};

// A process whose threads, given as NAME PAGES, each touch their pages about 100 times a second.
class Steady {
 public:
  explicit Steady(const Words& threads, const std::function<Words(const Words&)>& wrap = {});

  const Process& process() const { return process_; }
  std::string pid() const { return std::to_string(process_.pid()); }

 private:
  Process process_;
};

}  // namespace perftally::test
