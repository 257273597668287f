// Assertions for the fuzz targets: what must hold for every input that is not refused.
#pragma once

#include <string_view>

#include "base/error.h"

namespace perftally {
struct Report;
}

namespace perftally::test {

// Ends the process, so that libFuzzer keeps the input.
[[noreturn]] void fail_invariant(std::string_view rule, std::string_view detail = {});

inline void require(bool holds, std::string_view rule) {
  if (!holds) fail_invariant(rule);
}

// Returns the result of `step`, and aborts if it throws an Error.
template <class Step>
auto require_no_error(std::string_view rule, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail_invariant(rule, error.what());
  }
}

// Requires that rows add up to their total and stacks fit into their rows, with no overflow.
void require_reconciled(const Report& report);

}  // namespace perftally::test
