// libFuzzer's target: any bytes, as a perf.data file, through the reader, accounting, audit and
// formats.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "output/verdict.h"
#include "session/audit.h"
#include "session/replay.h"

namespace perftally::test {
namespace {

Fd file_holding(std::string_view bytes) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  if (write_all(file.get(), bytes) != 0 || lseek(file.get(), 0, SEEK_SET) != 0) std::abort();
  return file;
}

// The size picks the options, so that an input is a plain file which `report` can be run on.
ReplayRequest request_for(std::size_t size) {
  constexpr std::array kKeys{"", "", "", "process,comm", "cpu", "core,node", "thread,mem"};
  ReplayRequest request;
  if (const char* keys = kKeys[size % kKeys.size()]; *keys != '\0') request.keys = parse_keys(keys);
  if (size % 5 == 0) request.interval_ns = 100'000'000;
  if (size % 3 == 0) {
    request.stacks.kind = StackPlan::Kind::kFramePointers;
    request.keys = request.keys.value_or(Keys()).for_stacks();
  }
  return request;
}

void replay_and_print(std::string_view bytes) {
  Recording recording{FileSet(file_holding(bytes), "input")};
  if (bytes.size() % 11 == 0)
    return write_verdict(audit(recording, {}), {}, [](std::string_view) {});
  std::optional<Replay> replay;
  Snapshot previous;
  const auto print = [&](Snapshot snapshot) {
    const Report report = reconcile(replay->info(), subtract(snapshot, previous));
    previous = std::move(snapshot);
    for (const Format format : {Format::kTable, Format::kJson, Format::kCsv})
      write_report(report, {.format = format}, true, [](std::string_view) {});
    if (report.profile) write_folded(report, 0, [](std::string_view) {});
  };
  ReplayRequest request = request_for(bytes.size());
  request.on_interval = print;
  replay.emplace(recording, std::move(request), Messages{});
  print(replay->run());
}

}  // namespace
}  // namespace perftally::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    perftally::test::replay_and_print({reinterpret_cast<const char*>(data), size});
  } catch (const perftally::Error&) {
    // Refusing the input is a good outcome. Any other exception is a finding.
  }
  return 0;
}
