#include "support/tools/tmux_pane.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cmath>
#include <cwchar>
#include <filesystem>
#include <sstream>

namespace perftally::test {
namespace {

std::wstring to_wide(const std::string& utf8) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  std::wstring text(utf8.size(), L'\0');
  const std::size_t size = std::mbstowcs(text.data(), utf8.c_str(), text.size());
  if (size > text.size()) throw std::runtime_error("this is not UTF-8: " + utf8);
  return text.substr(0, size);
}

// Returns one character for each terminal column, with ? in place of all that is not ASCII.
std::string by_columns(const std::string& utf8) {
  std::string text;
  for (const wchar_t one : to_wide(utf8))
    text.append(static_cast<std::size_t>(std::max(wcwidth(one), 0)),
                one < 0x80 ? static_cast<char>(one) : '?');
  return text;
}

std::string for_shell(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    line += " '";
    for (const char c : word) line += c == '\'' ? std::string("'\\''") : std::string(1, c);
    line += "'";
  }
  return line;
}

Words tmux_in(const TempDir& folder) {
  return {"env",      "-u",
          "TMUX",     "-u",
          "NO_COLOR", "LC_ALL=C.UTF-8",
          "tmux",     "-u",
          "-S",       folder / "socket",
          "-f",       "/dev/null"};
}

}  // namespace

std::size_t columns_of(const std::string& utf8) {
  return by_columns(utf8).size();
}

Words Capture::lines() const {
  Words all;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) all.push_back(line);
  return all;
}

std::optional<std::size_t> Capture::find(std::string_view part) const {
  const std::size_t at = text.find(part);
  if (at == std::string::npos) return std::nullopt;
  return std::ranges::count(text.substr(0, at), '\n');
}

bool Capture::in_order(std::string_view first, std::string_view second) const {
  return has(first) && has(second) && find(first) < find(second);
}

std::string Capture::cell(std::string_view row, std::string_view title) const {
  if (!has(row) || !has(title)) return "";
  const Words all = lines();
  const std::size_t end = by_columns(all[*find(title)]).find(title) + title.size();
  const std::string line = by_columns(all[*find(row)]) + " ";
  if (line.size() <= end || line[end] != ' ') return "";
  const std::size_t start = line.rfind(' ', end - 1) + 1;
  return line.substr(start, end - start);
}

double Capture::number(std::string_view row, std::string_view title) const {
  std::string word = cell(row, title);
  std::erase(word, ',');
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  return word.empty() || *end != '\0' ? NAN : value;
}

// The shell is dash because, unlike bash, it does not restore terminal modes that a job left
// changed.
Pane::Pane(int width, int height) : server_(tmux_in(folder_) + Words{"-D"}) {
  await("the tmux server", [&] {
    return run(tmux_in(folder_) + Words{"-N", "show-options", "-s"}).status == 0;
  });
  tmux({"new-session", "-d", "-x", std::to_string(width), "-y", std::to_string(height), "-c",
        folder_.path(), "env", "PS1=$ ", "dash", "-i"});
  await_text("$");
  first_state_ = state();
}

std::string Pane::tmux(const Words& words) const {
  const Outcome outcome = run(tmux_in(folder_) + Words{"-N"} + words);
  if (outcome.status != 0) throw std::runtime_error("tmux failed: " + outcome.err);
  return outcome.out;
}

void Pane::enter(const std::string& line) const {
  std::filesystem::remove(folder_ / "status");
  press({"-l", line + "; echo $? >status", ";", "send-keys", "Enter"});
}

void Pane::start_top(const Words& options, const Words& launcher, const std::string& binary) const {
  folder_.write("top", "echo $$ >pid; exec" + for_shell(launcher + Words{binary, "top"} + options));
  enter("sh top");
}

pid_t Pane::top_pid() const {
  return std::stoi(read_file(folder_ / "pid"));
}

int Pane::await_status() const {
  await_screen([&](const Capture&) { return read_file(folder_ / "status").ends_with('\n'); });
  // Once tmux shows this marker, it has also processed all earlier output.
  const std::string mark = fmt::format("mark{}", ++marks_);
  press({"-l", "echo " + mark + "$?", ";", "send-keys", "Enter"});
  await("the shell", [&] { return history().has(mark + "0"); });
  return std::stoi(read_file(folder_ / "status"));
}

void Pane::resize(int width, int height) const {
  tmux({"resize-window", "-x", std::to_string(width), "-y", std::to_string(height)});
}

Capture Pane::capture(const Words& options) const {
  return {tmux(Words{"capture-pane", "-p"} + options)};
}

Capture Pane::await_screen(const std::function<bool(const Capture&)>& condition) const {
  Capture last;
  try {
    await("the screen", [&] {
      // A screen that is captured while it is being drawn differs from the next capture.
      last = capture();
      if (condition(last) && capture().text == last.text) return true;
      usleep(15'000);
      return false;
    });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}, which shows:\n{}", error.what(), last.text));
  }
  return last;
}

Capture Pane::await_text(const std::string& part) const {
  return await_screen([&](const Capture& screen) { return screen.has(part); });
}

std::string Pane::state() const {
  const std::string flags = tmux({"display-message", "-p",
                                  "#{pane_tty} alternate=#{alternate_on} cursor=#{cursor_flag} "
                                  "keypad=#{keypad_flag}#{keypad_cursor_flag} wrap=#{wrap_flag}"});
  const Outcome modes = run({"stty", "-g", "-F", flags.substr(0, flags.find(' '))});
  if (modes.status != 0) throw std::runtime_error("stty failed: " + modes.err);
  return flags + modes.out;
}

Steady::Steady(const Words& threads, const std::function<Words(const Words&)>& wrap)
    : process_(wrap ? wrap(Words{STEADY_BINARY} + threads) : Words{STEADY_BINARY} + threads) {
  process_.await_output("ready");
}

}  // namespace perftally::test
