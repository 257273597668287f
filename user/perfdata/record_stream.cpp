#include "perfdata/record_stream.h"

#include <fmt/core.h>
#include <zstd.h>

#include "perf/file_format.h"

namespace perftally {
namespace {

constexpr std::size_t kRecordHeaderSize = sizeof(perf_event_header);

bool is_compressed(const RawRecord& record) {
  return ToolRecord{record.type} == ToolRecord::kCompressed ||
         ToolRecord{record.type} == ToolRecord::kCompressed2;
}

// Other recorders number their own record types from 32768, but none comes near 2^24.
bool is_invalid_type(std::uint32_t type) {
  return type == 0 || type >= 1U << 24U;
}

}  // namespace

RecordStream::RecordStream(FileInput& input, const FileHeader& header,
                           std::optional<std::uint64_t> end)
    : input_(input),
      swapped_(header.swapped),
      unfinished_(header.unfinished),
      end_(end),
      decompressor_(nullptr, ZSTD_freeDCtx) {}

std::size_t RecordStream::size_of(Bytes header) const {
  Cursor cursor(header, swapped_);
  const auto type = cursor.take<std::uint32_t>();
  cursor.take<std::uint16_t>();
  const auto size = cursor.take<std::uint16_t>();
  if (size < kRecordHeaderSize || is_invalid_type(type))
    throw input_.damage_error(offset_,
                              fmt::format("no record has type {} and size {}", type, size));
  return size;
}

bool RecordStream::only_text_is_left() {
  const std::string_view rest = as_text(input_.peek(FileInput::kMaxPeekBytes));
  return rest.size() < FileInput::kMaxPeekBytes && rest.find('\0') == std::string_view::npos;
}

Bytes RecordStream::end_with(End ending) {
  ending_ = ending;
  return {};
}

Bytes RecordStream::next_stored() {
  offset_ = input_.offset();
  if (ending_ != End::kComplete || offset_ == end_) return {};
  const Bytes header = input_.peek(kRecordHeaderSize);
  if (header.size() < kRecordHeaderSize)
    return end_with(header.empty() && !end_ ? End::kComplete : End::kTruncated);
  // A killed perf may have begun the feature table, whose first word is a file offset or 0.
  if (unfinished_ && Cursor(header, swapped_).take<std::uint64_t>() <= input_.size())
    return end_with(End::kTruncated);
  if (!end_ && is_invalid_type(RawRecord(header, swapped_).type) && only_text_is_left())
    return end_with(End::kText);

  const std::size_t size = size_of(input_.peek(kRecordHeaderSize));
  if (end_ && size > *end_ - offset_)
    throw input_.damage_error(offset_, "a record runs past the end of the data");
  const Bytes bytes = input_.peek(size);
  if (bytes.size() < size) return end_with(End::kTruncated);
  input_.advance(size);
  return bytes;
}

void RecordStream::decompress() {
  if (!decompressor_) {
    decompressor_.reset(ZSTD_createDCtx());
    if (!decompressor_) throw std::bad_alloc();
    buffer_.resize(4 * FileInput::kMaxPeekBytes);
  }
  if (!decompressed_.empty())
    std::memmove(buffer_.data(), decompressed_.data(), decompressed_.size());
  ZSTD_inBuffer in{compressed_.data(), compressed_.size(), 0};
  ZSTD_outBuffer out{buffer_.data(), buffer_.size(), decompressed_.size()};
  const std::size_t result = ZSTD_decompressStream(decompressor_.get(), &out, &in);
  if (ZSTD_isError(result) != 0)
    throw input_.damage_error(offset_, fmt::format("zstd says: {}", ZSTD_getErrorName(result)));
  compressed_ = compressed_.subspan(in.pos);
  decompressed_ = Bytes(buffer_).first(out.pos);
  may_hold_more_ = out.pos == out.size;
}

Bytes RecordStream::next_decompressed() {
  while (decompressed_.size() < kRecordHeaderSize ||
         decompressed_.size() < size_of(decompressed_)) {
    if (compressed_.empty() && !may_hold_more_) return {};
    decompress();
  }
  const Bytes record = decompressed_.first(size_of(decompressed_));
  if (is_compressed(RawRecord(record, swapped_)))
    throw input_.damage_error(offset_, "a compressed record holds another");
  decompressed_ = decompressed_.subspan(record.size());
  return record;
}

[[gnu::flatten]] Bytes RecordStream::next() {
  for (;;) {
    Bytes bytes = next_decompressed();
    was_compressed_ = !bytes.empty();
    if (was_compressed_) return bytes;
    bytes = next_stored();
    if (bytes.empty() && !decompressed_.empty()) ending_ = End::kTruncated;
    if (bytes.empty()) return bytes;
    const RawRecord record(bytes, swapped_);
    if (!is_compressed(record)) return bytes;

    // PERF_RECORD_COMPRESSED2 is padded to 8 bytes, so it gives its data size.
    Cursor body(record.body(), swapped_);
    const bool padded = ToolRecord{record.type} == ToolRecord::kCompressed2;
    compressed_ = body.take_bytes(padded ? body.take<std::uint64_t>() : body.left());
  }
}

void RecordStream::take_payload(std::uint64_t size, const std::function<void(Bytes)>& take) {
  constexpr std::uint64_t kMaxPayloadBytes = std::uint64_t{1} << 40U;
  if (was_compressed_) throw input_.damage_error(offset_, "a compressed record holds a trace");
  if (size > (end_ ? *end_ - input_.offset() : kMaxPayloadBytes))
    throw input_.damage_error(offset_, "a trace runs past the end of the data");
  if (!input_.read_chunks(size, take)) ending_ = End::kTruncated;
}

}  // namespace perftally
