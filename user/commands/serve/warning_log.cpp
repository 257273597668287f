#include "commands/serve/warning_log.h"

namespace perftally {

void WarningLog::warn(const std::string& text, std::uint64_t time_ns) {
  const std::lock_guard lock(mutex_);
  if (printed_.empty() || time_ns >= day_began_ns_ + kDayNs) {
    printed_.clear();
    day_began_ns_ = time_ns;
  }
  if (printed_.size() >= kMaxPerDay || !printed_.insert(text).second) return;
  out_.warn(text);
  if (printed_.size() == kMaxPerDay)
    out_.warn("further warnings are left out for up to a day; /metrics still counts every loss");
}

Messages WarningLog::messages() {
  return {.warn = [this](const std::string& text) { warn(text, now_ns()); },
          .explain =
              [this](const std::string& text) {
                const std::lock_guard lock(mutex_);
                out_.explain(text);
              }};
}

}  // namespace perftally
