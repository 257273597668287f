// libFuzzer's entry point. The build sets FUZZ_TARGET to a function of targets.h.
#include <cstdint>

#include "base/error.h"
#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    perftally::test::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  } catch (const perftally::Error&) {
    // Refusing the input is a good outcome.
  }
  return 0;
}
