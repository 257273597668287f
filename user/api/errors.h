// Converts the exceptions of the internal layers to the public Error, which is all that the API
// throws.
#pragma once

#include <new>

#include "base/error.h"
#include "perftally/perftally.h"

namespace perftally::v1::detail {

template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const perftally::Error& error) {
    throw Error(error.what(), error.hint());
  } catch (const std::exception& error) {
    throw Error(error.what(), "");
  }
}

}  // namespace perftally::v1::detail
