// A session that samples stacks. The Profiler can take several profiles in a row from one of them.
#pragma once

#include "session/session.h"

namespace perftally {

class ProfileSession {
 public:
  // Starts the first profile.
  ProfileSession(const Request& request, const Messages& messages);

  // Starts the next profile, and drops what was sampled since the last one.
  void begin_next();
  Report take_profile();
  // Like take_profile(), but also stops sampling.
  Report finish();

  // Whether the session is due for replacement. Changes that it cannot observe, such as mmaps on
  // isolated CPUs, must not accumulate for ever.
  bool is_expired() const;

 private:
  Report report_of(Interval interval);

  Session session_;
  IntervalStream intervals_{session_};
};

}  // namespace perftally
