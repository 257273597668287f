// Runs `perftally report` and `perf script`, and sums both outputs in a form that can be compared.
#pragma once

#include "support/fake/perf_file.h"
#include "support/product.h"

namespace perftally::test {

struct Sum {
  std::int64_t samples = 0;
  std::int64_t period = 0;

  void add(std::uint64_t sample_period);
  bool operator==(const Sum&) const = default;
};

std::ostream& operator<<(std::ostream& stream, const Sum& sum);

// By event and tid.
using Sums = std::map<std::pair<std::string, int>, Sum>;

Sums sums_of(const Result& result);
// Over all events and rows.
Sum grand_total(const Result& result);
// Sums the output of the `perf script` on PATH.
Sums perf_script_sums(const std::string& path);

// These ask for JSON. A reader that loops, or that takes over 256 MB, is killed.
Outcome report_path(const std::string& path, const Words& options = {});
Outcome report_bytes(const std::string& bytes, const Words& options = {});
// Feeds the file through a pipe, which cannot seek.
Outcome report_piped(const std::string& path, const Words& options = {});

// Throws unless the run succeeded.
Result result_of(const Outcome& outcome);
// Also expects no warning.
Result report(const PerfFile& file, const Words& options = {});

inline constexpr std::uint64_t kPlainSample =
    PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

// A file whose one event is "ticks", with the id 1.
PerfFile ticks_file(const FileVariant& form = {}, std::uint64_t sample_type = kPlainSample);

// File and pipe mode, each plain and with both kinds of compression.
std::vector<FileVariant> all_file_variants();
std::string describe(const FileVariant& form);

// Two sockets of two dies, each with two CPUs on one core. A socket is a node, and as on real
// machines the numbers of dies and cores repeat.
std::vector<FileCpu> four_dies();

}  // namespace perftally::test
