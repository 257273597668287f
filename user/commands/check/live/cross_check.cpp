#include "commands/check/live/cross_check.h"

#include <fcntl.h>
#include <unistd.h>

#include "commands/check/live/evidence.h"
#include "perfdata/file_writer.h"

namespace perftally {
namespace {

FileSet reopen(const ScratchFile& records) {
  lseek(records.fd(), 0, SEEK_SET);
  return {checked_fd(fcntl(records.fd(), F_DUPFD_CLOEXEC, 0), "cannot read the run's records"),
          "the run's file of records"};
}

std::vector<FileEvent> flat_events(std::vector<FileEvent> events, bool with_weights) {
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
std::string flat_sample(const FileEvent& event, const Record& record, const SampleRecord& sample,
                        std::uint64_t period) {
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

Verdict cross_check(const Report& bpf, const Witness& witness) {
  const Testimony& kernel = witness.testimony;
  Trail trail(kernel.events.size());
  Report decoded;
  if (witness.records) {
    Recording recording(reopen(*witness.records));
    recording.keep_other_records();
    ReplayRequest request{.keys = Keys{.thread = true},
                          .merge = false,
                          .exec_keeps_row = true,
                          .most_cells = SIZE_MAX};
    request.on_record = [&](const Record& record, const SampleAccount::Outcome& outcome, Bytes) {
      trail.observe(record, outcome);
    };
    request.adjust = [&](SampleAccount::Source& source) {
      if (source.event >= kernel.events.size()) return;
      source.loads_only = kernel.events[source.event].loads_only;
      source.lacks_var3 = kernel.events[source.event].lacks_var3;
    };
    Replay replay(recording, request, {});
    Snapshot sums = replay.run();
    decoded = reconcile(replay.info(), std::move(sums));
  }
  return judge({bpf, decoded, trail, kernel});
}

ScratchFile flatten(const ScratchFile& records, bool with_weights) {
  constexpr std::uint64_t kRecordsPerRound = 4096;
  Recording recording(reopen(records));
  recording.keep_other_records();
  const FileFacts& facts = recording.facts();
  std::optional<FileWriter> writer;
  std::vector<FileEvent> events;
  const auto begin = [&] {
    events = flat_events(facts.events, with_weights);
    writer.emplace(events, facts.topology());
  };
  std::uint64_t written = 0;

  ReplayRequest request{.keys = Keys{}};
  request.on_record = [&](const Record& record, const SampleAccount::Outcome& outcome,
                          Bytes bytes) {
    if (!writer) begin();
    if (++written % kRecordsPerRound == 0) writer->end_round();
    const auto* sample = std::get_if<SampleRecord>(&record.body);
    if (sample == nullptr && !std::holds_alternative<ReadRecord>(record.body)) writer->add(bytes);
    for (const SampleAccount::Gain& gain : outcome.gains)
      writer->add(PERF_RECORD_SAMPLE, sample->mode,
                  flat_sample(events[gain.event], record, *sample, gain.period));
  };
  Replay(recording, request, {}).run();
  if (!writer) begin();
  return std::move(*writer).finish();
}

}  // namespace perftally
