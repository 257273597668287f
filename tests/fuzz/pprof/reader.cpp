// libFuzzer's target: any bytes, as a pprof profile, through the reader and every format.
#include <cstdlib>

#include "model/comparison.h"
#include "model/regroup.h"
#include "output/diff.h"
#include "output/pprof_reader.h"

namespace perftally::test {
namespace {

void show_profile(const Report& report) {
  const Sink discard = [](std::string_view) {};
  for (const Format format : {Format::kTable, Format::kJson, Format::kCsv})
    write_report(report, {.format = format}, true, discard);
  if (report.events.empty()) return;
  write_folded(report, 0, discard);
  write_html(report, 0, discard);
  const Report whole = regroup(report, {});
  const Report both = side_by_side(whole, whole);
  write_folded_diff(both, 0, discard);
  write_diff(regroup(both, {.function = true}), {}, discard);
}

// What was read once must be read again when it is saved.
void save_and_reopen(const Report& report) {
  std::string saved;
  write_pprof(report, [&](std::string_view piece) { saved += piece; });
  try {
    const Report again = read_pprof(std::as_bytes(std::span(saved)), {});
    if (again.profile->cells.size() != report.profile->cells.size()) std::abort();
  } catch (const Error&) {
    std::abort();
  }
}

}  // namespace
}  // namespace perftally::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const perftally::Bytes file = std::as_bytes(std::span(data, size));
  try {
    perftally::looks_like_pprof(file.first(std::min<std::size_t>(size, 64)));
    const perftally::Report report = perftally::read_pprof(file, {}, {.lines = size % 2 == 0});
    perftally::test::save_and_reopen(report);
    perftally::test::show_profile(report);
  } catch (const perftally::Error&) {
    // Refusing the input is a good outcome. Any other exception is a finding.
  }
  return 0;
}
