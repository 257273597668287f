#include "perfdata/file_header.h"

#include <fmt/core.h>

#include <bitset>

#include "perfdata/features.h"
#include "perfdata/tool_records.h"

namespace perftally {
namespace {

constexpr std::size_t kFeatureBits = 256;
constexpr std::uint64_t kOldHeaderSize = kFileHeaderSize - kFeatureBits / 8;
// No real file is this large, so a larger size means corruption and not truncation.
constexpr std::uint64_t kMaxFileBytes = std::uint64_t{1} << 44U;

using FeatureSet = std::bitset<kFeatureBits>;

template <class Word>
FeatureSet take_bitmap(Cursor cursor) {
  FeatureSet features;
  for (std::size_t bit = 0; bit < kFeatureBits; bit += 8 * sizeof(Word))
    features |= FeatureSet(cursor.take<Word>()) << bit;
  return features;
}

// The bitmap consists of the writer's longs, whose width matters if the byte order differs. The
// hostname bit reveals the width, because every perf that writes features sets it.
FeatureSet take_feature_set(const Cursor& cursor) {
  const auto hostname = static_cast<std::size_t>(Feature::kHostname);
  const FeatureSet wide = take_bitmap<std::uint64_t>(cursor);
  const FeatureSet narrow = take_bitmap<std::uint32_t>(cursor);
  return !wide[hostname] && narrow[hostname] ? narrow : wide;
}

class HeaderReader {
 public:
  HeaderReader(FileInput& input, PerfDataInfo& file_info) : input_(input), file_info_(file_info) {}

  FileHeader read() {
    const std::uint64_t size = take_magic();
    header_.is_pipe = size == kPipeHeaderSize;
    if (header_.is_pipe) {
      input_.advance(kPipeHeaderSize);
      return header_;
    }
    if (size != kOldHeaderSize && (size < kFileHeaderSize || size > FileInput::kMaxPeekBytes))
      throw input_.damage_error(sizeof kFileMagic, fmt::format("no header is {} bytes long", size));
    input_.make_seekable();
    try {
      read_file_mode(size);
    } catch (const Malformed& error) {
      throw input_.damage_error(at_, error.what());
    }
    return header_;
  }

 private:
  // Returns the header's size.
  std::uint64_t take_magic() {
    const Bytes start = input_.peek(kPipeHeaderSize);
    if (start.empty()) throw Error(input_.name() + " is empty");
    // The first version's magic reads the same in either byte order.
    const std::string_view magic = as_text(start).substr(0, sizeof kFileMagic);
    if (magic != "PERFILE2" && magic != "2ELIFREP" && magic != "PERFFILE")
      throw Error(
          input_.name() + " is not a perf.data file",
          "give a file that `perf record` or `perf stat record` wrote, not an archive of it");
    if (start.size() < kPipeHeaderSize) throw truncation_error("header");
    Cursor cursor(start);
    const auto word = cursor.take<std::uint64_t>();
    const auto size = cursor.take<std::uint64_t>();
    header_.swapped = magic == "PERFFILE" ? size > UINT32_MAX : word != kFileMagic;
    return header_.swapped ? byte_swap(size) : size;
  }

  Error truncation_error(std::string_view part) const {
    return Error(fmt::format("{} is cut short at offset {}, within its {}", input_.name(),
                             input_.size().value_or(input_.peek(kPipeHeaderSize).size()), part),
                 "copy or record it again");
  }

  static FileSection take_section(Cursor& cursor, std::string_view what) {
    const FileSection section{cursor.take<std::uint64_t>(), cursor.take<std::uint64_t>()};
    if (section.offset > kMaxFileBytes || section.size > kMaxFileBytes)
      throw Malformed(
          fmt::format("it gives {} a size of {} at offset {}", what, section.size, section.offset));
    return section;
  }

  bool is_within_file(const FileSection& section) const {
    return section.size == 0 || section.end() <= input_.size();
  }

  // If the section lies outside the file, the error points at the field that gave its offset.
  std::vector<std::byte> load(const FileSection& section, std::string_view what) {
    if (!is_within_file(section))
      throw Malformed(fmt::format("its {} would end at {}, but the file is cut short at {}", what,
                                  section.end(), *input_.size()));
    if (section.size > kMaxFeatureBytes)
      throw Malformed(fmt::format("its {} cannot take {} bytes", what, section.size));
    std::vector<std::byte> bytes;
    input_.seek(section.offset);
    if (!input_.read_chunks(section.size, [&](Bytes piece) {
          bytes.insert(bytes.end(), piece.begin(), piece.end());
        }))
      throw truncation_error(what);
    return bytes;
  }

  void read_file_mode(std::uint64_t size) {
    if (!is_within_file({0, size})) throw truncation_error("header");
    const std::vector<std::byte> bytes = load({0, size}, "header");
    Cursor cursor(Bytes(bytes).subspan(kPipeHeaderSize), header_.swapped);
    const auto entry_size = cursor.take<std::uint64_t>();
    at_ = size - cursor.left();
    const FileSection events = take_section(cursor, "its events");
    at_ = size - cursor.left();
    const FileSection data = take_section(cursor, "its data");
    if (data.offset < size) throw Malformed("its data would begin within the header");
    cursor.take_bytes(sizeof(FileSection));
    const FeatureSet features = size == kOldHeaderSize ? FeatureSet() : take_feature_set(cursor);

    read_events(events, entry_size);
    header_.is_directory_header = features[static_cast<std::size_t>(Feature::kDirFormat)];
    header_.unfinished = data.size == 0 && !has_feature_table(data.end(), features);
    if (!header_.unfinished) {
      header_.data_end = data.end();
      read_features(data.end(), features);
    }
    input_.seek(data.offset);
    if (input_.offset() < data.offset) throw truncation_error("header");
  }

  void read_events(const FileSection& section, std::uint64_t entry_size) {
    at_ = kPipeHeaderSize;
    if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(FileSection) || section.size % entry_size != 0 ||
        section.size == 0)
      throw Malformed(fmt::format("its events cannot take {} bytes each, and {} in all", entry_size,
                                  section.size));
    at_ += sizeof entry_size;
    const std::vector<std::byte> entries = load(section, "events");
    std::uint64_t id_bytes = 0;
    for (Cursor cursor(entries, header_.swapped); cursor.left() > 0;) {
      at_ = section.end() - cursor.left();
      const perf_event_attr attr = take_attr(cursor, entry_size - sizeof(FileSection));
      const FileSection extent = take_section(cursor, "an event's ids");
      const std::vector<std::byte> bytes = load(extent, "ids");
      if ((id_bytes += extent.size) > input_.size()) throw Malformed("its events share their ids");
      file_info_.add_event(attr, Cursor(bytes, header_.swapped).take_all<EventId>());
    }
  }

  // Distinguishes a finished file without records from one whose data size was never written. A
  // record header, read as a file offset, lies far beyond the end of the file.
  bool has_feature_table(std::uint64_t offset, const FeatureSet& features) {
    if (features.none()) return offset == input_.size();
    input_.seek(offset);
    const Bytes first = input_.peek(sizeof(std::uint64_t));
    if (first.size() < sizeof(std::uint64_t)) return false;
    const auto extent = Cursor(first, header_.swapped).take<std::uint64_t>();
    return extent >= offset + features.count() * sizeof(FileSection) && extent <= input_.size();
  }

  void read_features(std::uint64_t offset, const FeatureSet& features) {
    const FileSection extent{offset, features.count() * sizeof(FileSection)};
    header_.features_truncated = !is_within_file(extent);
    if (header_.features_truncated) return;
    const std::vector<std::byte> table = load(extent, "features");
    Cursor cursor(table, header_.swapped);
    for (std::size_t bit = 0; bit < kFeatureBits; ++bit) {
      if (!features[bit]) continue;
      at_ = extent.end() - cursor.left();
      const FileSection section = take_section(cursor, "a feature");
      if (Feature{bit} > Feature::kLast) ++header_.unknown_features;
      header_.features_truncated |= !is_within_file(section);
      if (!is_within_file(section) || !is_used(Feature{bit}, file_info_) ||
          section.size > kMaxFeatureBytes)
        continue;
      const std::vector<std::byte> bytes = load(section, "features");
      at_ = section.offset;
      take_feature(Feature{bit}, Cursor(bytes, header_.swapped), file_info_);
    }
  }

  FileInput& input_;
  PerfDataInfo& file_info_;
  FileHeader header_;
  // The offset of the part that is being read, for error messages.
  std::uint64_t at_ = 0;
};

}  // namespace

FileHeader read_file_header(FileInput& input, PerfDataInfo& file_info) {
  return HeaderReader(input, file_info).read();
}

}  // namespace perftally
