#include "perfdata/record_stream.h"

#include <fmt/core.h>
#include <zstd.h>

#include "perf/file_format.h"

namespace perftally {
namespace {

constexpr std::size_t kHeadSize = sizeof(perf_event_header);

bool is_compressed(const RawRecord& record) {
  return ToolRecord{record.type} == ToolRecord::kCompressed ||
         ToolRecord{record.type} == ToolRecord::kCompressed2;
}

// Other recorders number their own record types from 32768, but none comes near 2^24.
bool is_no_type(std::uint32_t type) {
  return type == 0 || type >= 1U << 24U;
}

}  // namespace

void RecordStream::FreeUnpacker::operator()(ZSTD_DCtx_s* context) const {
  ZSTD_freeDCtx(context);
}

RecordStream::RecordStream(FileInput& input, const FileHeader& header,
                           std::optional<std::uint64_t> end)
    : input_(input), swapped_(header.swapped), unfinished_(header.unfinished), end_(end) {}

std::size_t RecordStream::size_of(Bytes header) const {
  Cursor cursor(header, swapped_);
  const auto type = cursor.take<std::uint32_t>();
  cursor.take<std::uint16_t>();
  const auto size = cursor.take<std::uint16_t>();
  if (size < kHeadSize || is_no_type(type))
    throw input_.damage(offset_, fmt::format("no record has type {} and size {}", type, size));
  return size;
}

bool RecordStream::only_text_is_left() {
  const std::string_view rest = as_text(input_.peek(FileInput::kMostPeeked));
  return rest.size() < FileInput::kMostPeeked && rest.find('\0') == std::string_view::npos;
}

Bytes RecordStream::next_stored() {
  offset_ = input_.offset();
  if (ending_ != End::kWhole || offset_ == end_) return {};
  const Bytes header = input_.peek(kHeadSize);
  if (header.size() < kHeadSize) {
    if (!header.empty() || end_) ending_ = End::kCut;
    return {};
  }
  // A killed perf may have begun the feature table, whose first word is a file offset or 0.
  if (unfinished_ && Cursor(header, swapped_).take<std::uint64_t>() <= input_.size()) {
    ending_ = End::kCut;
    return {};
  }
  if (!end_ && is_no_type(RawRecord(header, swapped_).type) && only_text_is_left()) {
    ending_ = End::kText;
    return {};
  }

  const std::size_t size = size_of(input_.peek(kHeadSize));
  if (end_ && size > *end_ - offset_)
    throw input_.damage(offset_, "a record runs past the end of the data");
  const Bytes bytes = input_.peek(size);
  if (bytes.size() < size) {
    ending_ = End::kCut;
    return {};
  }
  input_.advance(size);
  return bytes;
}

void RecordStream::unpack() {
  if (!unpacker_) {
    unpacker_.reset(ZSTD_createDCtx());
    if (!unpacker_) throw std::bad_alloc();
    buffer_.resize(4 * FileInput::kMostPeeked);
  }
  if (!unpacked_.empty()) std::memmove(buffer_.data(), unpacked_.data(), unpacked_.size());
  ZSTD_inBuffer in{packed_.data(), packed_.size(), 0};
  ZSTD_outBuffer out{buffer_.data(), buffer_.size(), unpacked_.size()};
  const std::size_t result = ZSTD_decompressStream(unpacker_.get(), &out, &in);
  if (ZSTD_isError(result) != 0)
    throw input_.damage(offset_, fmt::format("zstd says: {}", ZSTD_getErrorName(result)));
  packed_ = packed_.subspan(in.pos);
  unpacked_ = Bytes(buffer_).first(out.pos);
  may_hold_more_ = out.pos == out.size;
}

Bytes RecordStream::next_unpacked() {
  while (unpacked_.size() < kHeadSize || unpacked_.size() < size_of(unpacked_)) {
    if (packed_.empty() && !may_hold_more_) return {};
    unpack();
  }
  const Bytes record = unpacked_.first(size_of(unpacked_));
  if (is_compressed(RawRecord(record, swapped_)))
    throw input_.damage(offset_, "a compressed record holds another");
  unpacked_ = unpacked_.subspan(record.size());
  return record;
}

[[gnu::flatten]] Bytes RecordStream::next() {
  for (;;) {
    Bytes bytes = next_unpacked();
    was_packed_ = !bytes.empty();
    if (was_packed_) return bytes;
    bytes = next_stored();
    if (bytes.empty() && !unpacked_.empty()) ending_ = End::kCut;
    if (bytes.empty()) return bytes;
    const RawRecord record(bytes, swapped_);
    if (!is_compressed(record)) return bytes;

    // PERF_RECORD_COMPRESSED2 is padded to 8 bytes, so it gives its data size.
    Cursor body(record.body(), swapped_);
    const bool padded = ToolRecord{record.type} == ToolRecord::kCompressed2;
    packed_ = body.take_bytes(padded ? body.take<std::uint64_t>() : body.left());
  }
}

void RecordStream::take_payload(std::uint64_t size, const std::function<void(Bytes)>& take) {
  constexpr std::uint64_t kAbsurdSize = std::uint64_t{1} << 40U;
  if (was_packed_) throw input_.damage(offset_, "a compressed record holds a trace");
  if (size > (end_ ? *end_ - input_.offset() : kAbsurdSize))
    throw input_.damage(offset_, "a trace runs past the end of the data");
  if (!input_.pass(size, take)) ending_ = End::kCut;
}

}  // namespace perftally
