// Decides which events of a perf.data file Replay merges into one column of the ledger, so that
// they appear as one event, as in a live run.
#pragma once

#include <tuple>

#include "perfdata/perf_data_info.h"

namespace perftally {

// perf writes one event for each core type of a hybrid CPU, and for each uncore PMU instance.
class EventColumns {
 public:
  // If `event_name` names one core type, such as cpu_core/cycles/, that event is not merged.
  EventColumns(const PerfDataInfo& file_info, bool merge, std::optional<std::string> event_name)
      : file_(file_info), merge_(merge), event_name_(std::move(event_name)) {}

  // Adds the events that the file has declared since the last call.
  void update();
  std::size_t size() const { return events_.size(); }

  // The functions below take the index of an event in the file.

  // Returns the first event that counts the same thing on any PMU, whether or not the two are
  // merged.
  std::size_t first_equivalent(std::size_t event) const { return events_[event].first_equivalent; }
  bool is_on_several_pmus(std::size_t event) const {
    return events_[first_equivalent(event)].pmus > 1;
  }
  // Returns the first of the events that this one is merged with.
  std::size_t column_of(std::size_t event) const { return events_[event].column; }
  // Returns the name of the event's column.
  std::string name_of(std::size_t event) const;

 private:
  struct Entry {
    std::size_t first_equivalent = 0;
    std::size_t column = 0;
    // These two are set only in the entry of the first equivalent event.
    std::size_t pmus = 0;
    bool is_merged = true;
  };
  // The name without a core type, the unit and the scale.
  using EventIdentity = std::tuple<std::string, std::string, double>;
  // A file may hold an event twice, for example in two groups. The nth copies on all PMUs are
  // merged.
  struct Duplicates {
    std::vector<std::size_t> firsts;
    std::map<std::uint32_t, std::size_t> count_by_pmu;
  };

  std::size_t find_first_equivalent(std::size_t event);
  bool selects_one_core_type(const FileEvent& event) const;

  const PerfDataInfo& file_;
  bool merge_;
  std::optional<std::string> event_name_;
  std::vector<Entry> events_;
  std::map<EventIdentity, Duplicates> duplicates_;
};

}  // namespace perftally
