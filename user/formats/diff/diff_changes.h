// How each row of a comparison changed, for one event.
#pragma once

#include "model/report.h"

namespace perftally {

struct Change {
  enum class Presence : std::uint8_t { kBoth, kNew, kGone };

  Tally before;
  Tally after;
  // Scaled.
  double difference = 0;
  // Of the old value, unless that is 0.
  std::optional<double> percent;
  // Empty for the lines that sum up.
  std::optional<std::size_t> row;
  Presence presence = Presence::kBoth;
  // Sampling alone could well have made the difference.
  bool is_noise = false;
  // The difference with callees, if the comparison knows them.
  double with_callees = 0;
};

class EventChanges {
 public:
  // The event is the comparison's at 2 * `pair`, and the next.
  EventChanges(const Report& comparison, std::size_t pair);

  const EventResult& old_event() const { return old_; }
  const EventResult& new_event() const { return new_; }

  // The rows that either run counted in, the largest difference first.
  const std::vector<Change>& rows() const { return rows_; }
  // The sum of the rows from that one on.
  Change rest(std::size_t first) const;
  Change unattributed() const;
  Change total() const;

 private:
  Change between(const Tally& before, const Tally& after) const;
  void add_row(const Report& comparison, std::size_t row);

  const EventResult& old_;
  const EventResult& new_;
  std::vector<Change> rows_;
};

}  // namespace perftally
