#include "cli/read_progress.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "cli/console.h"

namespace perftally {
namespace {

constexpr std::uint64_t kRedrawNs = 100 * kNsPerMs;
// In `perf record -o - | perftally report -`, Ctrl-C reaches perf too. Keep reading for this long,
// so that perf can send its last records.
constexpr std::uint64_t kPipeGraceNs = 3 * kNsPerSecond;

// The size of a pipe's input is unknown, so its bar is a block that moves back and forth.
std::string progress_bar(const Progress& progress, std::uint64_t frame) {
  constexpr std::size_t kWidth = 24;
  constexpr std::size_t kBlock = 4;
  const double megabytes = static_cast<double>(progress.bytes) / 1e6;
  if (progress.done) {
    const double done = std::min(*progress.done, 1.0);
    return fmt::format("reading [{:-<{}}] {:3.0f}% {:.1f} MB",
                       std::string(static_cast<std::size_t>(done * kWidth), '#'), kWidth,
                       100 * done, megabytes);
  }
  const std::size_t step = frame % (2 * (kWidth - kBlock));
  const std::size_t left = std::min(step, 2 * (kWidth - kBlock) - step);
  return fmt::format("reading [{:-<{}}] {:.1f} MB",
                     std::string(left, '-') + std::string(kBlock, '#'), kWidth, megabytes);
}

}  // namespace

ReadProgress::ReadProgress(Recording& recording, const Signals& signals)
    : signals_(signals), next_draw_ns_(now_ns() + kNsPerSecond) {
  recording.watch([this](const Progress& progress) { return on_progress(progress); });
}

void ReadProgress::run(const std::function<void()>& read) const {
  try {
    read();
  } catch (const Error&) {
    if (signal() == 0) throw;
  }
}

bool ReadProgress::on_progress(const Progress& progress) {
  const std::uint64_t time_ns = now_ns();
  if (time_ns >= next_draw_ns_) {
    show_status(progress_bar(progress, time_ns / kRedrawNs));
    next_draw_ns_ = time_ns + kRedrawNs;
  }
  if (const auto received = signals_.take()) {
    stopped_ = signal_ != 0 || progress.done || !received->from_terminal;
    signal_ = received->number;
    signal_ns_ = time_ns;
  }
  stopped_ |= signal_ != 0 && time_ns > signal_ns_ + kPipeGraceNs;
  return !stopped_;
}

}  // namespace perftally
