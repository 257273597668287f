// Decides which of a recording's events add up to one, as they would in a live run.
#pragma once

#include <tuple>

#include "perfdata/file_facts.h"

namespace perftally {

// perf writes an event for each core type of a hybrid CPU, and for each box of an uncore PMU.
class EventColumns {
 public:
  // Where `event_name` is that of one core type, such as cpu_core/cycles/, its event is not merged.
  EventColumns(const FileFacts& facts, bool merge, std::optional<std::string> event_name)
      : facts_(facts), merge_(merge), event_name_(std::move(event_name)) {}

  // Takes in the events that the file has declared since the last call.
  void learn();
  std::size_t size() const { return events_.size(); }

  // These take the index of an event in the file.

  // The first event that counts the same on any PMU, whether or not they are merged.
  std::size_t first_alike(std::size_t event) const { return events_[event].first_alike; }
  bool is_on_several_pmus(std::size_t event) const { return events_[first_alike(event)].pmus > 1; }
  // The first of the events that it is added up with.
  std::size_t column_of(std::size_t event) const { return events_[event].column; }
  // That of its column.
  std::string name_of(std::size_t event) const;

 private:
  struct Entry {
    std::size_t first_alike = 0;
    std::size_t column = 0;
    // These two are kept in the entry of the first.
    std::size_t pmus = 0;
    bool is_merged = true;
  };
  // The name without a core type, the unit and the scale.
  using Meaning = std::tuple<std::string, std::string, double>;
  // A recording may hold an event twice, as in two groups. The second of each PMU go together.
  struct Copies {
    std::vector<std::size_t> firsts;
    std::map<std::uint32_t, std::size_t> count_by_pmu;
  };

  std::size_t find_first_alike(std::size_t event);
  bool is_named_alone(const FileEvent& event) const;

  const FileFacts& facts_;
  bool merge_;
  std::optional<std::string> event_name_;
  std::vector<Entry> events_;
  std::map<Meaning, Copies> copies_;
};

}  // namespace perftally
