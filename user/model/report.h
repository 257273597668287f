// A reconciled result, ready to print: for each event, rows + unattributed = total.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cpu_list.h"
#include "model/snapshot.h"

namespace perftally {

enum class Status { kCounted, kNotCounted, kNotSupported };

std::string_view status_name(Status status);

// What metrics and perf's formats need to know of an event in a live run. It is not saved.
struct EventTraits {
  // What it counts, however that was spelt, in small letters: "cycles" for cpu-cycles:u.
  std::string kind;
  // The first, if it has several.
  std::string pmu;
  // The letters of the modifiers that choose what is counted, such as "u".
  std::string modes;
  // Set if it shares a group with others, to the same number as theirs.
  std::optional<std::size_t> group;
  // The names by which formulas refer to it. See Request::inputs.
  std::vector<std::string> inputs;
  // Where it is counted.
  CpuList cpus;
  bool is_clock = false;
  bool is_tool = false;
  bool is_uncore = false;
  bool is_optional = false;
  // It was opened for user mode, for lack of rights.
  bool fell_back = false;
};

// One of the events that the user asked for.
struct EventInfo {
  std::string name;
  std::string unit;
  double scale = 1;
  // Missing rights confined it to user mode, which the name does not say.
  bool user_only = false;
  // Its place in totals and rows, if it was opened, and otherwise why it has none.
  std::optional<std::size_t> column;
  Status status_if_unopened = Status::kNotSupported;
  // It counts on some CPUs only, or rows are by memory level, so a row without it says nothing.
  bool partial = false;
  bool is_pinned = false;
  // Its value is a level, which is never scaled.
  bool is_level = false;
  // Its PMU has no counter, as IBS has none, so the kernel makes its count up from periods.
  bool is_estimate = false;
  // Its total is exact, but a task's row may hold counts of other tasks.
  bool rows_are_estimates = false;
  // Set for an event that belongs to no task: which engine counts it.
  std::optional<std::string> uncore_engine;
  // Set if its counts go to the stacks of another event's samples, and so are approximate there:
  // the name of that event.
  std::optional<std::string> charged_to;
  EventTraits traits;
};

// What the reading of a file had to leave out.
struct FileRemarks {
  // Of kinds that perftally does not know.
  std::uint64_t skipped_records = 0;
  std::uint64_t skipped_features = 0;
  // Samples that were torn, or had no event.
  std::uint64_t lost_records = 0;
  bool cut_short = false;
};

// What stays the same for all the reports of a run.
struct RunInfo {
  std::string engine;
  Keys keys;
  std::vector<EventInfo> events;
  bool sampling = false;
  bool weighing = false;
  // Weights are also kept by memory level.
  bool data_sources = false;
  // Set if the counts come from a file.
  std::optional<FileRemarks> file;
  // What was measured, for people: a command line, or such as "all CPUs".
  std::string subject;
  // When the run began, since 1970. 0 if that is not known.
  std::uint64_t began_ns = 0;
  // Its stacks, if it has any, were unwound that way.
  bool by_frame_pointers = false;
};

struct EventResult {
  EventInfo info;
  Status status = Status::kNotSupported;
  Tally total;
  // The part of the total that is in no row.
  std::uint64_t unattributed = 0;
  // By how much sampled rows exceeded the total, before they were scaled down to fit it.
  std::uint64_t excess = 0;
  // Empty unless its samples carried weights.
  std::optional<EventWeights> weights;
  // Its samples were asked for weights, and all had 0.
  bool unweighed = false;
  // Set if the total, and perhaps any row, is only a lower bound.
  std::optional<Incomplete> incomplete;

  // "incomplete" or "estimate", or empty if the total is exact or there is none.
  std::string_view inexact_kind() const;
  // The same as a sentence, with the cause.
  std::string inexact_note() const;
  // It wanted a counter, and never got one.
  bool starved() const {
    return status == Status::kNotCounted && info.column && (total.enabled_ns > 0 || info.is_pinned);
  }
  std::string starvation_warning() const;
  // Whether the event has a counter behind the cell at all.
  bool reaches(const Tally& cell) const { return !info.partial || !cell.empty(); }
  // Whether the cell says anything: not if its counter was waiting for the PMU all the time.
  bool knows(const Tally& cell) const;
  // The count with multiplexing and the event's scale applied. A cell that has no times of its own
  // takes those of the total.
  double scaled(const Tally& cell) const;
};

struct Report {
  std::string engine;
  Keys keys;
  bool sampling = false;
  bool weighing = false;
  // The ranking goes by place, and not by value.
  bool in_machine_order = false;
  std::uint64_t duration_ns = 0;
  // For one interval of several: when it ended, from the start of the run.
  std::optional<std::uint64_t> interval_end_ns;
  std::vector<EventResult> events;
  Rows rows;
  std::map<std::pair<RowId, std::size_t>, Weights> cell_weights;
  Losses losses;
  std::optional<FileRemarks> file;
  // See RunInfo.
  std::string subject;
  std::uint64_t began_ns = 0;
  // Null unless the run keeps stacks. Its cells name rows by their ids.
  std::shared_ptr<const Profile> profile;
  // For rows by code, if stacks have callers: the same rows, with what their callees counted too.
  std::optional<Rows> inclusive;
  // It holds two runs. Each event stands twice, under one name: the old run's, then the new one's.
  bool is_comparison = false;

  // Null if the row knows nothing of the event.
  const Tally* cell(std::size_t row, const EventResult& event) const;
  // Only if `inclusive` is set.
  const Tally& with_callees(std::size_t row, const EventResult& event) const {
    return inclusive->cells(row)[*event.info.column];
  }
  // Null without a profile.
  const Code* code() const { return profile ? &profile->code : nullptr; }
  // Null if the row has no weights of the event.
  const Weights* weights(std::size_t row, const EventResult& event) const;
  // Row indexes, largest first by the first counted event, then by the next.
  std::vector<std::uint32_t> ranking() const;
};

// Throws if exact rows add up to more than their total.
Report reconcile(const RunInfo& run, Snapshot delta);

}  // namespace perftally
