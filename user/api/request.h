// Validates a caller's Options and converts them to the Request that `perftally stat` would make.
#pragma once

#include "api/state.h"

namespace perftally::v1::detail {

Request request_for(const Settings& settings);

}  // namespace perftally::v1::detail
