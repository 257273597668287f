#include "commands/top/deferred_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "cli/console.h"

namespace perftally {
namespace {

// Warnings about CPU hotplug all differ, and a run may last for days.
constexpr std::size_t kMaxDeferredWarnings = 200;

std::string dropped_text(std::uint64_t dropped) {
  return count_of(dropped, "later message") + " had to be dropped";
}

}  // namespace

DeferredWarnings::~DeferredWarnings() {
  const Messages console = console_messages(true);
  for (const Entry& one : entries_) (one.is_warning ? console.warn : console.explain)(one.text);
  if (dropped_ > 0) console.warn(dropped_text(dropped_));
}

Messages DeferredWarnings::messages(bool verbose) {
  Messages messages{.warn = [this](const std::string& text) { add(text, true); }};
  if (verbose) messages.explain = [this](const std::string& text) { add(text, false); };
  return messages;
}

void DeferredWarnings::add(const std::string& text, bool is_warning) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(entries_, text, &Entry::text) != entries_.end()) return;
  if (entries_.size() < kMaxDeferredWarnings)
    entries_.push_back({text, is_warning});
  else
    ++dropped_;
  if (is_warning) latest_ = text;
}

std::vector<std::string> DeferredWarnings::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> texts;
  texts.reserve(entries_.size() + 1);
  for (const Entry& one : entries_) texts.push_back(one.text);
  if (dropped_ > 0) texts.push_back(dropped_text(dropped_));
  return texts;
}

std::optional<std::string> DeferredWarnings::take_latest() {
  const std::lock_guard lock(mutex_);
  return std::exchange(latest_, std::nullopt);
}

// Prints only up to the current size, since a process that the command left behind may keep
// writing.
DeferredOutput::~DeferredOutput() {
  struct stat status {};
  if (fstat(file_.fd(), &status) != 0) return;
  std::array<char, 16384> bytes{};
  for (off_t offset = 0; offset < status.st_size;) {
    const ssize_t got = pread(file_.fd(), bytes.data(), bytes.size(), offset);
    if (got <= 0 || write_all(STDOUT_FILENO, {bytes.data(), static_cast<std::size_t>(got)}) != 0)
      return;
    offset += got;
  }
}

void DeferredOutput::redirect() const {
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    if (isatty(fd) != 0) dup2(file_.fd(), fd);
}

}  // namespace perftally
