// The options for call stacks and symbols that `record` and `report` share.
#pragma once

#include "cli/options/options.h"

namespace perftally {

// The arguments must outlive the parsing. `live` is true for `record`.
void add_stack_options(Parser& parser, View& view, StackPlan& stacks, bool live);

// Sets which stack data to collect for the --by keys and output formats, and which keys each format
// shows. Returns the keys by which the ledger must keep rows; without stacks, the result is
// `asked`, the keys that the user chose.
Keys plan_stacks(Keys asked, bool by_interval, View& view, StackPlan& stacks);

}  // namespace perftally
