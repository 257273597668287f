// Sorts the kernel's records from file order into time order and decodes them, like perf's
// ordered_events.
//
// The functions on a sample's path from the file to its row are marked gnu::flatten, because
// function calls would be a large part of the cost.
#pragma once

#include <array>

#include "perf/decoder.h"
#include "perfdata/file_set.h"
#include "perfdata/intel_pt/pebs_trace.h"
#include "perfdata/ordering/time_queue.h"

namespace perftally {

class OrderedRecords {
 public:
  // Receives each decoded record. A sample's id is always one that the file declares. The bytes are
  // the kernel's raw record, or empty if there was none.
  using Consume = std::function<void(const Record&, Bytes)>;

  // The three references must outlive this object.
  OrderedRecords(const PerfDataInfo& file_info, const FileSet& files, const Consume& consume,
                 bool swapped, std::size_t memory)
      : file_info_(file_info),
        files_(files),
        consume_(consume),
        swapped_(swapped),
        queue_(memory) {}

  void begin_file() { newest_ns_ = 0; }
  // Throws Malformed.
  void add(const RawRecord& raw, std::uint64_t offset);
  // Call this at each PERF_RECORD_FINISHED_ROUND: perf has read all its ring buffers once more.
  void end_round();
  // Delivers all queued records, unless `on_progress` stops it.
  void finish(const FileInput::ProgressCallback& on_progress);

  void start_pebs(std::span<const std::uint64_t> info) { pebs_.emplace(file_info_, info); }
  bool reads_pebs() const { return pebs_.has_value(); }
  // These two ignore the trace unless start_pebs() was called.
  void begin_trace(const AuxBuffer& buffer) {
    if (pebs_) pebs_->begin(buffer);
  }
  void add_trace(Bytes piece);

  double fraction_on_disk() const { return queue_.fraction_on_disk(); }
  // Counts the records that arrived after newer ones had been delivered.
  std::uint64_t late() const { return late_; }
  // Counts the samples and counter values whose id the file does not declare.
  std::uint64_t unknown_id_samples() const { return unknown_id_samples_; }
  std::uint64_t lost_in_trace() const { return pebs_ ? pebs_->lost() : 0; }

 private:
  // Returns the index of the record's event, or kMaxFileEvents if its id is unknown.
  std::size_t event_of(const RawRecord& raw);
  // Returns the index of the file's only sampling event, for samples that carry no id. Throws
  // Malformed unless exactly one event samples.
  std::uint32_t only_sampler() const;
  void deliver(const TimeQueue::Label& label, Bytes bytes);
  // Fills in the ids and the CPU that the sample lacks, from the file's metadata.
  void resolve_ids(std::uint32_t event, SampleRecord& sample);
  // Returns the id of a group member's counter, for a read_format without PERF_FORMAT_ID.
  EventId id_by_position(std::uint32_t leader, const SampleRecord& sample,
                         std::size_t member) const;

  const PerfDataInfo& file_info_;
  const FileSet& files_;
  const Consume& consume_;
  bool swapped_;
  std::vector<RecordLayout> layouts_;
  std::optional<PebsTrace> pebs_;
  TimeQueue queue_;
  // The record that is being delivered.
  Record record_;
  // The latest time in the current file, and what it was at the ends of the last two rounds.
  std::uint64_t newest_ns_ = 0;
  std::array<std::uint64_t, 2> round_ends_ns_{};
  std::uint64_t delivered_ns_ = 0;
  std::uint64_t late_ = 0;
  std::uint64_t unknown_id_samples_ = 0;
};

}  // namespace perftally
