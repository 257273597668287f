// The text of the cells that tables for people share.
#pragma once

#include "formats/table/grid.h"

namespace perftally {

std::string name_of(const EventResult& event);
// CSV has names as they were typed, so a last column says which ones lack that :u.
bool has_user_only_column(const Report& report);
// A clock's is ms.
std::string unit_of(const EventResult& event);
// The name, and the unit in brackets.
std::string title_of(const EventResult& event);
// Scaled, in that unit, and with its digits grouped.
std::string amount(const EventResult& event, const Tally& cell);
// "12.5%" of the event's total, or empty if that is 0.
std::string share_of(const EventResult& event, const Tally& cell);
// Such as <not counted>.
std::string absent(Status status);
// "3 threads".
std::string row_noun(const Keys& keys, std::size_t count);

struct KeyCell {
  std::string title;
  Align align;
  std::string value;
};

// The function comes last. Without `code`, the cells of keys of code are empty.
std::vector<KeyCell> key_cells(const Keys& keys, const RowLabel& label, const Code* code = nullptr);

}  // namespace perftally
