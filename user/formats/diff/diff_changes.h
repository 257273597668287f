// Computes how each row of a comparison changed for one event, and whether that may be noise.
#pragma once

#include "model/report.h"

namespace perftally {

struct Change {
  enum class Presence : std::uint8_t { kBoth, kNew, kGone };

  Tally before;
  Tally after;
  // The difference of the scaled values.
  double difference = 0;
  // The difference in percent of the old value. Empty if that is 0.
  std::optional<double> percent;
  // Empty for a summary line, such as the total.
  std::optional<std::size_t> row;
  Presence presence = Presence::kBoth;
  // The difference is within the sampling error.
  bool is_noise = false;
  // The difference of the inclusive counts, if the comparison has them.
  double with_callees = 0;
};

class EventChanges {
 public:
  // The old event is at index 2 * `pair` of the comparison, and the new one follows it.
  EventChanges(const Report& comparison, std::size_t pair);

  const EventResult& old_event() const { return old_; }
  const EventResult& new_event() const { return new_; }

  // The rows that either run counted in, the largest difference first.
  const std::vector<Change>& rows() const { return rows_; }
  // The sum of rows() from index `first` on.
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
