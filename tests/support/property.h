// Seeded property tests, and a check on what an error says.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "base/error.h"

namespace perftally::test {

// RC_PARAMS in the environment replaces the seed.
template <class Property>
void expect_property(Property property) {
  setenv("RC_PARAMS", "seed=20261225 max_success=300", 0);
  EXPECT_TRUE(rc::check(property));
}

// Returns the message and hint of the Error that `action` throws, or "no error".
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.what()) + "\n" + error.hint();
  }
  return "no error";
}

}  // namespace perftally::test
