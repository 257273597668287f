#include "perfdata/recording.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "perfdata/features.h"
#include "perfdata/tool_records.h"

namespace perftally {
namespace {

// The kinds of PERF_RECORD_AUXTRACE_INFO.
enum TraceKind : std::uint32_t { kIntelPt = 1, kIntelBts = 2 };

constexpr std::size_t kMaxTypesNamed = 8;

}  // namespace

bool Recording::on_progress() {
  Progress progress{.bytes = files_.bytes_read()};
  if (const auto all = files_.all_bytes(); all > 0U) {
    const double waiting = ordered_ != nullptr ? ordered_->fraction_on_disk() : 0;
    // Reading the header seeks to the end of the file and back, so it does not count as progress.
    const double read = ordered_ != nullptr ? static_cast<double>(progress.bytes) : 0;
    progress.done = read / static_cast<double>(*all) * (1 - waiting / 2);
  }
  stopped_ = stopped_ || (watch_ && !watch_(progress));
  return !stopped_;
}

FileInput& Recording::first_input() {
  if (first_input_ == nullptr) first_input_ = files_.open_next([this] { return on_progress(); });
  return *first_input_;
}

void Recording::read(const OrderedRecords::Consume& consume, const Messages& messages) {
  const FileInput::ProgressCallback keep_reading = [this] { return on_progress(); };
  FileInput* input = &first_input();
  header_ = read_file_header(*input, file_info_);
  file_info_.machine.written_at = input->written_at();
  warnings_.skipped_features = header_.unknown_features;
  if (header_.is_directory_header) files_.add_thread_files();

  OrderedRecords ordered(file_info_, files_, consume, header_.swapped, memory_);
  consume_ = &consume;
  ordered_ = &ordered;
  read_stream(*input, header_.data_end, messages);
  while (!stopped_ && (input = files_.open_next(keep_reading)) != nullptr)
    read_stream(*input, std::nullopt, messages);
  ordered.finish(keep_reading);

  if (file_info_.events.empty())
    throw Error(name() + " is cut short before its first event", "record it again");
  warnings_.lost_records = ordered.unknown_id_samples() + ordered.lost_in_trace();
  warn_if_truncated(messages);
  warn_of_skipped(messages);
  consume_ = nullptr;
  ordered_ = nullptr;
}

void Recording::read_stream(FileInput& input, std::optional<std::uint64_t> end,
                            const Messages& messages) {
  RecordStream stream(input, header_, end);
  ordered_->begin_file();
  try {
    for (Bytes bytes = stream.next(); !bytes.empty(); bytes = stream.next())
      take(RawRecord(bytes, header_.swapped), stream);
  } catch (const Malformed& error) {
    throw damaged_record_error(input.name(), stream.offset(), error);
  }
  if (stream.end() == RecordStream::End::kText)
    messages.warn(fmt::format("skipped the text that follows the records of {}, from offset {}",
                              input.name(), stream.offset()));
  if (stream.end() != RecordStream::End::kTruncated || stopped_) return;
  warnings_.cut_short = true;
  messages.warn(fmt::format("{} is cut short; these results are of its records up to offset {}",
                            input.name(), stream.offset()));
}

void Recording::take(const RawRecord& raw, RecordStream& stream) {
  if (raw.type <= kLastKernelRecord) {
    if (keeps_others_ || is_accounted(raw.type) || (file_info_.with_code && is_mapping(raw.type)))
      ordered_->add(raw, stream.offset());
  } else if (ToolRecord{raw.type} >= ToolRecord::kFirst &&
             ToolRecord{raw.type} <= ToolRecord::kLast) {
    take_tool_record(raw, stream);
  } else {
    ++warnings_.skipped_records;
    if (skipped_types_.size() < kMaxTypesNamed) skipped_types_.insert(raw.type);
  }
}

void Recording::take_tool_record(const RawRecord& raw, RecordStream& stream) {
  const Cursor body(raw.body(), header_.swapped);
  switch (ToolRecord{raw.type}) {
    case ToolRecord::kFinishedRound:
      // In a directory, a round of one file says nothing about the order of the others.
      if (!header_.is_directory_header) ordered_->end_round();
      return;
    case ToolRecord::kFeature:
      return take_pipe_feature(body);
    case ToolRecord::kBuildId:
      return take_feature(Feature::kBuildIds, Cursor(raw.bytes, header_.swapped), file_info_);
    case ToolRecord::kTracingData:
      return take_tracing_data(body, stream);
    case ToolRecord::kTraceInfo:
      return take_trace_info(body);
    case ToolRecord::kTrace:
      return take_trace(body, stream);
    case ToolRecord::kStat:
      return (*consume_)(decode_stat(body, file_info_), {});
    case ToolRecord::kStatRound:
      return (*consume_)(decode_stat_round(body), {});
    case ToolRecord::kAttr:
      // In a file, the header has already declared all events.
      if (!header_.is_pipe) return;
      [[fallthrough]];
    default:
      return take_description(ToolRecord{raw.type}, body, file_info_);
  }
}

// perf ends the features with an empty one, whose number is the first that it does not use.
void Recording::take_pipe_feature(Cursor body) {
  const auto feature = body.take<Feature>();
  if (feature > Feature::kLast && body.left() > 0) ++warnings_.skipped_features;
  take_feature(feature, body, file_info_);
}

void Recording::take_tracing_data(Cursor body, RecordStream& stream) {
  const auto size = body.take<std::uint32_t>();
  std::vector<std::byte> data;
  stream.take_payload(size, [&](Bytes piece) {
    if (size <= kMaxFeatureBytes) data.insert(data.end(), piece.begin(), piece.end());
  });
  if (data.size() == size)
    take_feature(Feature::kTracingData, Cursor(data, header_.swapped), file_info_);
}

void Recording::take_trace_info(Cursor body) {
  trace_kind_ = body.take<std::uint32_t>();
  body.take<std::uint32_t>();
  const auto info = body.take_all<std::uint64_t>();
  if ((trace_kind_ == kIntelPt || trace_kind_ == kIntelBts) && !info.empty())
    trace_pmu_ = info.front();
  if (trace_kind_ == kIntelPt && PebsTrace::is_wanted(file_info_) && !ordered_->reads_pebs())
    ordered_->start_pebs(info);
}

void Recording::take_trace(Cursor body, RecordStream& stream) {
  const auto size = body.take<std::uint64_t>();
  const AuxBuffer buffer{body.take<std::uint64_t>(), body.take<std::uint64_t>(),
                         body.take<std::uint32_t>(), body.take<Tid>(), body.take<Cpu>()};
  trace_kind_ = trace_kind_.value_or(0);
  ordered_->begin_trace(buffer);
  stream.take_payload(size, [&](Bytes piece) { ordered_->add_trace(piece); });
}

void Recording::warn_if_truncated(const Messages& messages) {
  constexpr const char* kConsequence = "event names and the machine's topology may be missing";
  if (stopped_)
    messages.warn(fmt::format("stopped early, so these results are of a part of {}", name()));
  else if (header_.unfinished)
    messages.warn(
        fmt::format("{} is cut short, as perf did not finish it; {}", name(), kConsequence));
  else if (header_.features_truncated)
    messages.warn(
        fmt::format("the description at the end of {} is cut short; {}", name(), kConsequence));
  warnings_.cut_short |= stopped_ || header_.unfinished;
}

void Recording::warn_of_skipped(const Messages& messages) const {
  if (!skipped_types_.empty())
    messages.warn(fmt::format("skipped {} of unknown type ({})",
                              count_of(warnings_.skipped_records, "record"),
                              fmt::join(skipped_types_, ", ")));
  if (warnings_.skipped_features > 0)
    messages.warn("skipped " + count_of(warnings_.skipped_features, "unknown feature"));
  if (ordered_->unknown_id_samples() > 0)
    messages.warn(fmt::format("skipped {} of events that {} does not declare",
                              count_of(ordered_->unknown_id_samples(), "sample"), name()));
  if (ordered_->late() > 0)
    messages.warn(fmt::format(
        "{} came later than perf's rounds allow; where a tid was reused, rows may be mixed up",
        count_of(ordered_->late(), "record")));
  if (ordered_->lost_in_trace() > 0)
    messages.warn(fmt::format("PEBS records are missing at {} of the trace",
                              count_of(ordered_->lost_in_trace(), "place")));

  if (trace_kind_ == kIntelPt)
    messages.warn(fmt::format("branches in the Intel PT data of {} are not decoded{}", name(),
                              ordered_->reads_pebs() ? ", only its PEBS records" : ""));
  else if (trace_kind_)
    messages.warn(fmt::format(
        "the hardware trace in {} is not decoded; `perf inject --itrace` makes samples of it",
        name()));
}

}  // namespace perftally
