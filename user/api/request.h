// Checks a caller's options, and makes of them the request that `perftally stat` would.
#pragma once

#include "api/state.h"

namespace perftally::v1::detail {

Request request_for(const Settings& settings);

}  // namespace perftally::v1::detail
