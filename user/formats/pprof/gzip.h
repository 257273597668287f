// Compresses and decompresses gzip with zlib. pprof files are gzipped.
#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"
#include "formats/sink.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace perftally {

class GzipWriter {
 public:
  explicit GzipWriter(Sink sink);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  // A chunk must be smaller than 4 GiB.
  void write(std::string_view chunk, bool is_last);

 private:
  Sink sink_;
  std::unique_ptr<z_stream_s> stream_;
};

bool is_gzip(Bytes start);

// Throws Malformed if the data is damaged, or decompresses to more than `limit` bytes.
std::string gunzip(Bytes compressed, std::size_t limit);

}  // namespace perftally
