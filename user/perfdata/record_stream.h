// Cuts the data of a perf.data file into records, and unpacks the compressed ones.
#pragma once

#include <memory>

#include "perf/decoder.h"
#include "perfdata/file_header.h"

struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming)

namespace perftally {

class RecordStream {
 public:
  enum class End {
    kWhole,
    kCut,
    // perf's own messages follow the records, as after `2>&1`.
    kText,
  };

  // Reads from where `input` stands, up to the offset `end` or else to its own end.
  RecordStream(FileInput& input, const FileHeader& header, std::optional<std::uint64_t> end);

  // A whole record, or nothing at the end. The bytes last until the next call.
  Bytes next();
  // Hands over the bytes that follow the last record without being a part of it.
  void take_payload(std::uint64_t size, const std::function<void(Bytes)>& take);

  // Of the last record, or of the compressed one that held it.
  std::uint64_t offset() const { return offset_; }
  End end() const { return ending_; }

 private:
  struct FreeUnpacker {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  std::size_t size_of(Bytes header) const;
  bool only_text_is_left();
  Bytes next_stored();
  Bytes next_unpacked();
  void unpack();

  FileInput& input_;
  bool swapped_;
  bool unfinished_;
  std::optional<std::uint64_t> end_;
  std::uint64_t offset_ = 0;
  End ending_ = End::kWhole;
  bool was_packed_ = false;

  // All of a file's compressed records are one zstd stream, cut without regard to what it holds.
  std::unique_ptr<ZSTD_DCtx_s, FreeUnpacker> unpacker_;
  Bytes packed_;
  bool may_hold_more_ = false;
  std::vector<std::byte> buffer_;
  Bytes unpacked_;
};

}  // namespace perftally
