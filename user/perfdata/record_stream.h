// Splits the data section of a perf.data file into records, and decompresses the zstd ones.
#pragma once

#include <memory>

#include "perf/decoder.h"
#include "perfdata/file_header.h"

struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming)

namespace perftally {

class RecordStream {
 public:
  enum class End {
    // A pipe that was cut exactly between two records also looks complete.
    kComplete,
    kTruncated,
    // perf's own messages follow the records, as after `2>&1`.
    kText,
  };

  // Reads from the current position of `input` up to the offset `end`, or to the end of the input.
  RecordStream(FileInput& input, const FileHeader& header, std::optional<std::uint64_t> end);

  // Returns a whole record, or nothing at the end. The bytes stay valid until the next call.
  Bytes next();
  // Reads the payload that follows the last record and is not included in its size, such as AUX
  // data.
  void take_payload(std::uint64_t size, const std::function<void(Bytes)>& take);

  // The offset of the last record, or of the compressed record that held it.
  std::uint64_t offset() const { return offset_; }
  End end() const { return ending_; }

 private:
  std::size_t size_of(Bytes header) const;
  bool only_text_is_left();
  Bytes end_with(End ending);
  Bytes next_stored();
  Bytes next_decompressed();
  void decompress();

  FileInput& input_;
  bool swapped_;
  bool unfinished_;
  std::optional<std::uint64_t> end_;
  std::uint64_t offset_ = 0;
  End ending_ = End::kComplete;
  bool was_compressed_ = false;

  // A file's compressed records form one zstd stream, so an inner record can span two of them.
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  Bytes compressed_;
  // The last decompression filled the buffer, so zstd may have more output without more input.
  bool may_hold_more_ = false;
  std::vector<std::byte> buffer_;
  Bytes decompressed_;
};

}  // namespace perftally
