#include "commands/check/live/cross_check.h"

#include <fcntl.h>
#include <unistd.h>

#include "commands/check/live/compare_counts.h"
#include "perfdata/file_writer.h"

namespace perftally {
namespace {

FileSet reopen(const TempFile& records) {
  lseek(records.fd(), 0, SEEK_SET);
  return {checked_fd(fcntl(records.fd(), F_DUPFD_CLOEXEC, 0), "cannot read the run's records"),
          "the run's file of records"};
}

std::vector<FileEvent> events_with_periods(std::vector<FileEvent> events, bool with_weights) {
  for (FileEvent& event : events) {
    event.attr.sample_type &= ~std::uint64_t{PERF_SAMPLE_READ};
    event.attr.sample_type |= PERF_SAMPLE_PERIOD;
    if (with_weights && !event.has(PERF_SAMPLE_WEIGHT))
      event.attr.sample_type |= PERF_SAMPLE_WEIGHT_STRUCT;
    event.attr.read_format = PERF_FORMAT_ID;
    event.attr.inherit_stat = false;
  }
  return events;
}

// Writes the sample_type fields that a live check asks the kernel for.
std::string sample_with_period(const FileEvent& event, const Record& record,
                               const SampleRecord& sample, std::uint64_t period) {
  std::string body;
  append_bytes(body, event.ids.front());
  append_bytes(body, sample.address);
  append_bytes(body, record.pid);
  append_bytes(body, record.tid);
  append_bytes(body, record.time_ns);
  append_bytes(body, std::array{sample.cpu, Cpu{}});
  append_bytes(body, period);
  if (event.has(PERF_SAMPLE_WEIGHT_TYPE)) append_bytes(body, sample.weight);
  if (event.has(PERF_SAMPLE_DATA_SRC)) append_bytes(body, sample.data_source);
  return body;
}

}  // namespace

CheckResult cross_check(const Report& bpf, const CheckCapture& capture) {
  const KernelCounts& kernel = capture.kernel_counts;
  ThreadHistory history(kernel.events.size());
  Report decoded;
  if (capture.records) {
    Recording recording(reopen(*capture.records));
    recording.keep_other_records();
    ReplayRequest request{.keys = Keys{.thread = true},
                          .merge = false,
                          .exec_keeps_row = true,
                          .max_cells = SIZE_MAX};
    request.on_record = [&](const Record& record, const SampleAggregator::Outcome& outcome, Bytes) {
      history.observe(record, outcome);
    };
    request.adjust_source = [&](SampleAggregator::Source& source) {
      if (source.event >= kernel.events.size()) return;
      source.loads_only = kernel.events[source.event].loads_only;
      source.lacks_var3 = kernel.events[source.event].lacks_var3;
    };
    Replay replay(recording, request, {});
    Snapshot sums = replay.run();
    decoded = reconcile(replay.info(), std::move(sums));
  }
  return compare_counts({bpf, decoded, history, kernel});
}

TempFile convert_to_periods(const TempFile& records, bool with_weights) {
  constexpr std::uint64_t kRecordsPerRound = 4096;
  Recording recording(reopen(records));
  recording.keep_other_records();
  const PerfDataInfo& file_info = recording.file_info();
  std::optional<FileWriter> writer;
  std::vector<FileEvent> events;
  const auto begin = [&] {
    events = events_with_periods(file_info.events, with_weights);
    writer.emplace(events, file_info.topology());
  };
  std::uint64_t written = 0;

  ReplayRequest request{.keys = Keys{}};
  request.on_record = [&](const Record& record, const SampleAggregator::Outcome& outcome,
                          Bytes bytes) {
    if (!writer) begin();
    if (++written % kRecordsPerRound == 0) writer->end_round();
    const auto* sample = std::get_if<SampleRecord>(&record.body);
    if (sample == nullptr && !std::holds_alternative<ReadRecord>(record.body)) writer->add(bytes);
    for (const SampleAggregator::Delta& delta : outcome.deltas)
      writer->add(PERF_RECORD_SAMPLE, sample->mode,
                  sample_with_period(events[delta.event], record, *sample, delta.period));
  };
  Replay(recording, request, {}).run();
  if (!writer) begin();
  return std::move(*writer).finish();
}

}  // namespace perftally
