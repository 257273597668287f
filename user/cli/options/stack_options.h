// The options about stacks and names that `record` and `report` share.
#pragma once

#include "cli/options/options.h"

namespace perftally {

// What these are given must outlive the parsing.
void add_stack_options(Parser& parser, View& view, StackPlan& stacks, bool live);

// Decides what the keys and the formats need of stacks, and which keys each shows. Returns the
// keys of the rows to keep, which are those `asked` for if it needs no stacks.
Keys settle_stacks(Keys asked, bool by_interval, View& view, StackPlan& stacks);

}  // namespace perftally
