#include "commands/top/screen/terminal.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <tuple>

#include "base/error.h"

// Otherwise erase, move, clear and many more would be macros in the sources compiled with this one.
#define NCURSES_NOMACROS
#include <curses.h>
#include <termcap.h>

namespace perftally {
namespace {

constexpr const char* kNoTerminalHint =
    "`perftally stat -I 1000 --per-thread` prints the same counts";
// How long an Escape waits for the rest of a key's sequence.
constexpr int kEscapeWaitMs = 50;
// This limit keeps a flood of input from delaying an interval or a signal.
constexpr int kMaxKeysPerRead = 256;

struct CursesStyle {
  attr_t without_colours;
  attr_t with_colours;
  short foreground = -1;
  short background = -1;
};

// In the order of TextStyle.
constexpr std::array<CursesStyle, 7> kCursesStyles{
    {{A_NORMAL, A_NORMAL},
     {A_DIM, A_DIM},
     {A_BOLD, A_BOLD},
     {A_REVERSE, A_REVERSE},
     {A_REVERSE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
     {A_NORMAL, A_NORMAL, COLOR_CYAN},
     {A_BOLD, A_BOLD, COLOR_YELLOW}}};

std::optional<TopKey> key_of(int code) {
  constexpr auto kKeys = std::to_array<std::pair<int, TopKey>>({{KEY_UP, TopKey::kUp},
                                                                {KEY_DOWN, TopKey::kDown},
                                                                {KEY_LEFT, TopKey::kLeft},
                                                                {KEY_RIGHT, TopKey::kRight},
                                                                {KEY_PPAGE, TopKey::kPageUp},
                                                                {KEY_NPAGE, TopKey::kPageDown},
                                                                {KEY_HOME, TopKey::kHome},
                                                                {KEY_END, TopKey::kEnd},
                                                                {KEY_ENTER, TopKey::kEnter},
                                                                {'\r', TopKey::kEnter},
                                                                {KEY_BACKSPACE, TopKey::kBackspace},
                                                                {'\b', TopKey::kBackspace},
                                                                {0x7f, TopKey::kBackspace}});
  for (const auto& [known, key] : kKeys)
    if (code == known) return key;
  return code <= UCHAR_MAX ? std::optional(TopKey{code}) : std::nullopt;
}

sigset_t set_of_signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

// Job control does not reach a terminal other than the controlling one.
bool is_in_foreground() {
  const pid_t foreground_group = tcgetpgrp(STDIN_FILENO);
  return foreground_group < 0 || foreground_group == getpgrp();
}

// Stops with SIGTSTP, which the kernel discards if there is no shell to continue the job.
void stop_until_continued() {
  struct sigaction by_default {};
  by_default.sa_handler = SIG_DFL;
  sigaction(SIGTSTP, &by_default, nullptr);
  const sigset_t stop = set_of_signals({SIGTSTP});
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

void watch_for_input(const Fd& epoll, int fd) {
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0)
    throw system_error("cannot watch the terminal", errno);
}

}  // namespace

void require_terminal() {
  for (const auto& [fd, name] : {std::pair{STDOUT_FILENO, "output"}, {STDIN_FILENO, "input"}})
    if (isatty(fd) == 0)
      throw Error(fmt::format("top needs a terminal, and standard {} is not one", name),
                  kNoTerminalHint);
  const char* name = std::getenv("TERM");
  const std::string hint = fmt::format("try TERM=xterm; without a screen, {}", kNoTerminalHint);
  if (name == nullptr || *name == '\0') throw Error("TERM does not name the terminal", hint);
  if (tgetent(nullptr, name) != 1)
    throw Error(fmt::format("terminfo does not know the terminal '{}'", name), hint);
  if (tgetstr("cm", nullptr) == nullptr)
    throw Error(fmt::format("the terminal '{}' cannot place its cursor", name), hint);
}

struct Terminal::Curses {
  Curses() : screen(newterm(nullptr, stdout, stdin)) {
    if (screen == nullptr) throw Error("cannot set up the terminal", kNoTerminalHint);
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    leaveok(stdscr, true);
    // Otherwise a screen is left half drawn while input waits.
    typeahead(-1);
    if (std::getenv("ESCDELAY") == nullptr) set_escdelay(kEscapeWaitMs);
    curs_set(0);

    const char* no_color = std::getenv("NO_COLOR");
    has_colours = (no_color == nullptr || *no_color == '\0') && has_colors() &&
                  start_color() == OK && use_default_colors() == OK;
    for (std::size_t style = 1; has_colours && style < kCursesStyles.size(); ++style)
      init_pair(static_cast<short>(style), kCursesStyles[style].foreground,
                kCursesStyles[style].background);
  }
  Curses(const Curses&) = delete;
  Curses& operator=(const Curses&) = delete;
  ~Curses() { delscreen(screen); }

  SCREEN* screen;
  bool has_colours = false;
};

Terminal::Terminal() : layout_(wcwidth) {
  std::setlocale(LC_CTYPE, "");
  const sigset_t wanted = set_of_signals({SIGWINCH, SIGTSTP, SIGCONT});
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  signals_ =
      checked_fd(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals");
  epoll_ = checked_fd(epoll_create1(EPOLL_CLOEXEC), "cannot watch the terminal");
  watch_for_input(epoll_, signals_.get());
}

Terminal::~Terminal() {
  release();
}

bool Terminal::acquire() {
  if (acquired_ || !is_in_foreground()) return acquired_;
  if (!curses_) {
    curses_ = std::make_unique<Curses>();
  } else {
    // Save the current modes, to restore them later. Curses can resume only after an endwin().
    def_shell_mode();
    if (!isendwin()) endwin();
    reset_prog_mode();
    // Curses would enable the keypad only at the next read, and so miss the first arrow key.
    keypad(stdscr, true);
  }
  acquired_ = true;
  watch_for_input(epoll_, STDIN_FILENO);
  update_size();
  return true;
}

void Terminal::release() {
  if (!acquired_) return;
  acquired_ = false;
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, STDIN_FILENO, nullptr);
  // In the background, the terminal is another job's, and a change of its modes would stop ours.
  if (is_in_foreground()) endwin();
}

void Terminal::update_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
    resize_term(size.ws_row, size.ws_col);
  size_ = {static_cast<std::size_t>(COLS), static_cast<std::size_t>(LINES)};
  // The next wgetch() would repaint the rest of the old screen, including its last cell. In a
  // terminal of one column, curses then leaves stray characters.
  werase(stdscr);
  clearok(curscr, true);
}

Terminal::Input Terminal::read() {
  Input input;
  for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof info) == sizeof info;) {
    // SIGSTOP cannot be caught, so at SIGCONT another job may have changed the terminal.
    if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGCONT) release();
    if (info.ssi_signo == SIGTSTP) stop_until_continued();
    if (info.ssi_signo == SIGWINCH && acquired_) update_size();
    input.needs_drawing = true;
  }
  // With no events requested, poll() reports only a hang-up or an error.
  input.closed = is_ready(STDIN_FILENO, 0) || is_ready(STDOUT_FILENO, 0);
  for (int count = 0; acquired_ && !input.closed && count < kMaxKeysPerRead; ++count) {
    const int code = wgetch(stdscr);
    if (code == ERR) break;
    if (code == '\f')
      update_size();
    else if (const auto key = key_of(code))
      input.keys.push_back(*key);
    input.needs_drawing = true;
  }
  return input;
}

void Terminal::draw(const std::vector<ScreenLine>& lines) const {
  werase(stdscr);
  for (std::size_t at = 0; at < lines.size(); ++at) {
    wmove(stdscr, static_cast<int>(at), 0);
    for (const StyledText& part : lines[at]) {
      const CursesStyle& style = kCursesStyles[static_cast<std::size_t>(part.style)];
      const bool in_colour = curses_->has_colours;
      wattr_set(stdscr, in_colour ? style.with_colours : style.without_colours,
                in_colour ? static_cast<short>(part.style) : short{0}, nullptr);
      waddwstr(stdscr, part.text.c_str());
    }
  }
  wrefresh(stdscr);
}

void Terminal::print(const std::vector<ScreenLine>& lines) {
  std::string text;
  for (const ScreenLine& line : lines) {
    std::mbstate_t state{};
    std::array<char, MB_LEN_MAX> bytes{};
    for (const StyledText& part : line)
      for (const wchar_t one : part.text)
        if (const std::size_t size = std::wcrtomb(bytes.data(), one, &state); size <= bytes.size())
          text.append(bytes.data(), size);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  std::ignore = write_all(STDOUT_FILENO, text);
}

}  // namespace perftally
