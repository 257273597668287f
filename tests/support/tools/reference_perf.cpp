#include "support/tools/reference_perf.h"

#include <unistd.h>

#include <filesystem>

#include "support/product.h"

namespace perftally::test {

std::string perf_612() {
  return std::filesystem::path(kPerftally).replace_filename("perf-6.12/perf");
}

void require_perf_612() {
  if (access(perf_612().c_str(), X_OK) == 0) return;
  GTEST_SKIP() << "this test needs perf 6.12, which scripts/test.sh fetches on Debian";
}

}  // namespace perftally::test
