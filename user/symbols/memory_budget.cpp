#include "symbols/memory_budget.h"

#include <fmt/core.h>

namespace perftally {
namespace {

// Tables are copied before anything is known to need them, so they have a limit in every run.
constexpr std::uint64_t kDefaultMaxTableBytes = 1 << 30;

std::uint64_t sixteenths(std::uint64_t max_bytes, std::uint64_t count) {
  return max_bytes == 0 ? UINT64_MAX : max_bytes / 16 * count;
}

}  // namespace

// `one_file` counts twice: for the file that exceeds `tables`, and for the one that is being read.
MemoryBudgets::MemoryBudgets(std::uint64_t max_bytes)
    : mappings(sixteenths(max_bytes, 2)),
      processes(sixteenths(max_bytes, 1)),
      files(sixteenths(max_bytes, 1)),
      tables(max_bytes == 0 ? kDefaultMaxTableBytes : sixteenths(max_bytes, 2)),
      one_file(sixteenths(max_bytes, 2)),
      jit(sixteenths(max_bytes, 3)),
      locations(sixteenths(max_bytes, 2)),
      names(sixteenths(max_bytes, 1)) {}

void MemoryBudgets::warn_of_rejections(const Messages& messages) {
  const auto report = [&](MemoryBudget& budget, const char* what) {
    if (budget.take_rejection())
      messages.warn(
          fmt::format("some frames have no names, since {} would take more than {:.4g} MiB; the "
                      "counts are not affected",
                      what, static_cast<double>(budget.limit()) / (1 << 20)));
  };
  report(mappings, "the mappings of all processes");
  report(processes, "the list of processes");
  report(files, "the list of mapped files");
  report(tables, "the symbols of deleted programs and of containers");
  report(one_file, "the symbols of one file");
  report(jit, "the perf maps of JIT compilers");
  report(locations, "the sampled addresses");
  report(names, "the names of the sampled functions");
}

}  // namespace perftally
