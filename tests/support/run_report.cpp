#include "support/run_report.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <cstdlib>
#include <sstream>

namespace perftally::test {
namespace {

void limit_reader_resources() {
  const rlimit memory{256 << 20, 256 << 20};
  const rlimit seconds{20, 20};
  // A sanitizer's shadow memory counts as data, and takes terabytes of addresses.
  if (std::getenv("PERFTALLY_SANITIZED") == nullptr) setrlimit(RLIMIT_DATA, &memory);
  setrlimit(RLIMIT_CPU, &seconds);
}

}  // namespace

void Sum::add(std::uint64_t sample_period) {
  ++samples;
  period += static_cast<std::int64_t>(sample_period);
}

std::ostream& operator<<(std::ostream& stream, const Sum& sum) {
  return stream << sum.period << " in " << sum.samples << " samples";
}

Sums sums_of(const Result& result) {
  Sums sums;
  for (const RowJson& row : result.rows) {
    Sum& sum = sums[{row.event, row.tid}];
    sum.samples += row.samples;
    sum.period += row.value;
  }
  return sums;
}

Sum grand_total(const Result& result) {
  Sum sum;
  for (const RowJson& row : result.rows) sum = {sum.samples + row.samples, sum.period + row.value};
  return sum;
}

Sums perf_script_sums(const std::string& path) {
  const Outcome script = run({"perf", "script", "-i", path, "-G", "-F", "tid,period,event"});
  EXPECT_EQ(script.status, 0) << script.err;
  Sums sums;
  std::istringstream lines(script.out);
  for (std::string line; std::getline(lines, line);) {
    int tid = 0;
    std::uint64_t period = 0;
    std::string event;
    if (std::istringstream(line) >> tid >> period >> event && event.ends_with(':'))
      sums[{event.substr(0, event.size() - 1), tid}].add(period);
  }
  return sums;
}

Outcome report_path(const std::string& path, const Words& options) {
  return run(Words{kPerftally, "report", path, "--format", "json"} + options,
             limit_reader_resources);
}

Outcome report_bytes(const std::string& bytes, const Words& options) {
  const TempDir folder;
  return report_path(folder.write("perf.data", bytes), options);
}

Outcome report_piped(const std::string& path, const Words& options) {
  return run(
      Words{"sh", "-c", R"(cat "$0" | "$@")", path, kPerftally, "report", "-", "--format", "json"} +
          options,
      limit_reader_resources);
}

Result result_of(const Outcome& outcome) {
  if (outcome.status != 0)
    throw std::runtime_error(fmt::format("exit status {}: {}", outcome.status, outcome.err));
  return parse_result(outcome.out);
}

Result report(const PerfFile& file, const Words& options) {
  const Outcome outcome = report_bytes(file.bytes(), options);
  EXPECT_EQ(outcome.err, "");
  return result_of(outcome);
}

PerfFile ticks_file(const FileVariant& form, std::uint64_t sample_type) {
  PerfFile file(form);
  file.event("ticks", sampling_attr(sample_type), {1});
  return file;
}

std::vector<FileVariant> all_file_variants() {
  std::vector<FileVariant> forms;
  for (const bool pipe : {false, true})
    for (const std::uint32_t type : {0U, record_type::kCompressed, record_type::kCompressed2})
      forms.push_back({.pipe = pipe, .compression = type, .piece = 101});
  return forms;
}

std::string describe(const FileVariant& form) {
  return fmt::format("{} mode, {}-endian, attributes of {} bytes, compression {} in pieces of {}",
                     form.pipe ? "pipe" : "file", form.big_endian ? "big" : "little",
                     form.attr_size, form.compression, form.piece);
}

std::vector<FileCpu> four_dies() {
  std::vector<FileCpu> cpus(8);
  for (int cpu = 0; cpu < 8; ++cpu)
    cpus[static_cast<std::size_t>(cpu)] = {
        .socket = cpu % 2, .die = cpu / 2 % 2, .core = cpu / 2 % 2, .node = cpu % 2};
  return cpus;
}

}  // namespace perftally::test
