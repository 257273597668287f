// A session that samples stacks, and gives one profile after another.
#pragma once

#include "session/session.h"

namespace perftally {

class Sampler {
 public:
  // Starts the first profile.
  Sampler(const Request& request, const Messages& messages);

  // Starts the next one. What came since the last is dropped.
  void begin_anew();
  Report take();
  // The same, and the last.
  Report finish();

  // What a session cannot follow, such as mappings on isolated CPUs, must not pile up for ever.
  bool is_old() const;

 private:
  Report since_beginning(Snapshot now);

  Session session_;
  Snapshot beginning_;
};

}  // namespace perftally
