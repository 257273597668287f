#include "commands/serve/warning_log.h"

namespace perftally {

void WarningLog::warn(const std::string& text, std::uint64_t time_ns) {
  const std::lock_guard lock(mutex_);
  if (told_.empty() || time_ns >= day_began_ns_ + kDayNs) {
    told_.clear();
    day_began_ns_ = time_ns;
  }
  if (told_.size() >= kMostInADay || !told_.insert(text).second) return;
  out_.warn(text);
  if (told_.size() == kMostInADay)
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
