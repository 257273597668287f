#include "formats/pprof/pprof_reader.h"

#include <fmt/core.h>

#include <numeric>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>

#include "base/strings.h"
#include "formats/escape.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/pprof_extension.h"
#include "formats/pprof/pprof_locations.h"

namespace perftally {
namespace pprof {
namespace {

Report read_with_extension(Message& message, Profile& profile) {
  Report report = load_run(message, profile);
  LocationReader code(message, true, profile);
  Sample sample;
  for (const std::string_view bytes : message.samples) {
    parse_sample(bytes, true, sample);
    if (!sample.cells.empty()) load_cells(message, sample.cells, code.stack_of(sample), profile);
  }
  return report;
}

// Reads a profile by its standard fields alone.
class StandardProfileReader {
 public:
  StandardProfileReader(Message& message, bool keep_lines, Profile& profile)
      : message_(message), profile_(profile), code_(message, keep_lines, profile) {}

  Report read() {
    add_events();
    for (const std::string_view bytes : message_.samples) {
      parse_sample(bytes, false, sample_);
      report_.keys.thread = id_label("tid").has_value();
      if (report_.keys.thread) break;
    }
    profile_.has_callers = false;
    for (const std::string_view bytes : message_.samples) {
      parse_sample(bytes, false, sample_);
      add_sample();
    }
    report_.subject = message_.take(message_.main_path);
    // Both are signed in the file.
    if (message_.time_ns <= INT64_MAX) report_.began_ns = message_.time_ns;
    if (message_.duration_ns <= INT64_MAX) report_.duration_ns = message_.duration_ns;
    return std::move(report_);
  }

 private:
  // The type that pprof would show comes first: the default, or else the last.
  void add_events() {
    const std::vector<ValueType>& types = message_.sample_types;
    if (types.empty()) throw_damaged("it has no sample type");
    std::size_t first = types.size() - 1;
    for (std::size_t type = types.size(); type-- > 0;) {
      const std::string_view name = message_.take(types[type].type);
      if (!name.empty() && name == message_.peek(message_.default_sample_type)) first = type;
      if (name == "samples") samples_type_ = type;
    }
    type_of_.push_back(first);
    for (std::size_t type = 0; type < types.size(); ++type)
      if (type != first) type_of_.push_back(type);

    for (const std::size_t type : type_of_) {
      std::string_view unit = message_.take(types[type].unit);
      if (unit == "nanoseconds") unit = "ns";
      if (unit == "count") unit = "";
      report_.events.push_back({.info = {.name = std::string(message_.peek(types[type].type)),
                                         .unit = std::string(unit),
                                         .column = report_.events.size()},
                                .status = Status::kCounted});
    }
    report_.rows = Rows(types.size());
    report_.sampling = samples_type_.has_value();
  }

  const Label* label(std::string_view key) const {
    for (const Label& label : sample_.labels)
      if (message_.peek(label.key) == key) return &label;
    return nullptr;
  }

  std::optional<std::int32_t> id_label(std::string_view key) const {
    constexpr std::size_t kMaxDigits = 20;
    const Label* found = label(key);
    if (found == nullptr) return std::nullopt;
    const std::optional<std::uint64_t> id =
        found->text == 0 ? found->number
                         : parse_digits(message_.peek(found->text).substr(0, kMaxDigits), 10);
    if (!id || !std::in_range<std::int32_t>(static_cast<std::int64_t>(*id))) return std::nullopt;
    return static_cast<std::int32_t>(*id);
  }

  // Returns nothing for a sample that belongs to no row.
  std::optional<std::size_t> row_of(StackId stack) {
    RowLabel row{.id = RowId{report_.rows.size()}};
    if (report_.keys.thread) {
      const std::optional<std::int32_t> tid = id_label("tid");
      if (!tid && stack == kEmptyStack) return std::nullopt;
      row.pid = Pid{id_label("pid").value_or(-1)};
      row.tid = Tid{tid.value_or(-1)};
      if (const Label* comm = label("comm"))
        row.comm = Comm(message_.peek(comm->text).substr(0, sizeof(Comm)));
    }
    const auto [found, is_new] =
        rows_.try_emplace({row.pid, row.tid, std::string(row.comm.view())}, report_.rows.size());
    kMaxEntries.check(rows_.size() * report_.rows.columns());
    if (is_new) report_.rows.append(row);
    return found->second;
  }

  void add_sample() {
    if (sample_.values.size() != type_of_.size())
      throw_damaged("a sample does not have one value for each sample type");
    const StackId stack = code_.stack_of(sample_);
    const std::optional<std::size_t> row = row_of(stack);
    profile_.has_callers |= sample_.locations.size() > 1;
    for (std::uint32_t column = 0; column < type_of_.size(); ++column) {
      EventResult& event = report_.events[column];
      const Tally tally{.count = sample_.values[type_of_[column]],
                        .samples = samples_type_ ? sample_.values[*samples_type_] : 0};
      if (tally.count > INT64_MAX)
        throw Malformed(
            fmt::format("it has negative values of {}, as a difference of two profiles does",
                        printable(event.info.name)),
            "give the two profiles themselves to report --diff OLD NEW");
      if (!event.total.can_add(tally)) throw_damaged("its values add up to more than 64 bits hold");
      event.total += tally;
      if (!row) continue;
      report_.rows.cells(*row)[column] += tally;
      if (stack == kEmptyStack || tally.count == 0) continue;
      kMaxEntries.check(profile_.cells.size() + 1);
      profile_.cells.push_back({{RowId{*row}, stack, column}, tally.count, tally.samples});
    }
  }

  Message& message_;
  Profile& profile_;
  LocationReader code_;
  Report report_{{.engine = "user", .file = ReadWarnings()}};
  // The sample type of each column.
  std::vector<std::size_t> type_of_;
  // The sample type that counts samples, as in Go's CPU profiles.
  std::optional<std::size_t> samples_type_;
  std::map<std::tuple<Pid, Tid, std::string>, std::size_t> rows_;
  Sample sample_;
};

// Whether each field that begins in these bytes is one that a profile can have.
bool has_profile_fields(std::string_view start) {
  const char* at = start.data();
  const char* const end = at + start.size();
  bool has_strings = false;
  try {
    while (at != end) {
      const std::uint64_t key = protozero::decode_varint(&at, end);
      const std::uint64_t tag = key >> 3U;
      const bool has_length = (key & 7U) == 2;
      const bool needs_length = tag <= ProfileField::kString || tag == ProfileField::kPeriodType;
      const bool may_have_either =
          tag == ProfileField::kComment || tag >= ProfileField::kFormatVersion;
      if (tag == 0 || (!has_length && (key & 7U) != 0) || tag > ProfileField::kExactString ||
          (!may_have_either && (tag > ProfileField::kLastStandard || has_length != needs_length)))
        return false;
      const std::uint64_t number = protozero::decode_varint(&at, end);
      if (tag == ProfileField::kString && !std::exchange(has_strings, true) && number != 0)
        return false;
      if (has_length) at += std::min(number, static_cast<std::uint64_t>(end - at));
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

Report read_uncompressed(std::string_view bytes, const Messages& messages,
                         const SymbolizeOptions& symbolize_options) {
  kMaxFileBytes.check(bytes.size());
  if (bytes.starts_with("PERFILE2") || bytes.starts_with("2ELIFREP"))
    throw Malformed("it is a perf.data file compressed with gzip",
                    "decompress it first, with gunzip");
  if (bytes.empty() || !has_profile_fields(bytes.substr(0, 2)))
    throw Malformed("it is not a pprof profile", "report reads perf.data files and pprof profiles");
  Message message = parse_message(bytes);
  if (message.version > kVersion)
    messages.warn(fmt::format(
        "a newer perftally saved this profile, in format {}, so only its stacks and their scaled "
        "values are read; upgrade to see all of it",
        message.version));
  if (message.drop_frames != 0)
    messages.warn(
        "this profile's drop_frames is not applied, so self values may differ from pprof's");
  const auto profile = std::make_shared<Profile>();
  Report report = message.has_extension()
                      ? read_with_extension(message, *profile)
                      : StandardProfileReader(message, symbolize_options.lines, *profile).read();
  validate_report(report, *profile);
  report.profile = profile;
  return report;
}

}  // namespace
}  // namespace pprof

bool looks_like_pprof(Bytes start) {
  // Plain text can parse as fields, but has none of the bytes that begin a sample type or a string
  // table.
  const std::string_view text = as_text(start);
  const bool is_binary = text.find_first_of(std::string_view("\0\x08\x10", 3)) != text.npos;
  return is_gzip(start) || (is_binary && pprof::has_profile_fields(text));
}

Report read_pprof(Bytes file, const Messages& messages, const SymbolizeOptions& symbolize_options) {
  try {
    if (!is_gzip(file)) return pprof::read_uncompressed(as_text(file), messages, symbolize_options);
    return pprof::read_uncompressed(gunzip(file, pprof::kMaxFileBytes.max), messages,
                                    symbolize_options);
  } catch (const protozero::end_of_buffer_exception&) {
    pprof::throw_damaged("a field is cut short");
  } catch (const protozero::exception&) {
    pprof::throw_damaged("a field is not valid protobuf");
  }
}

}  // namespace perftally
