// The formats of `compare`, and the reader of its JSON.
#pragma once

#include "commands/compare/contest.h"
#include "formats/writer.h"

namespace perftally {

void write_contest_table(const Standings& standings, const Sink& sink);
void write_contest_markdown(const Standings& standings, const Sink& sink);
void write_contest_json(const Standings& standings, const Sink& sink);

// `name` is the file's, for errors.
Contest read_contest_json(std::string_view text, const std::string& name);

// "higher", "lower" or "within noise".
std::string_view direction_of(const RelativeChange& change);

// A sentence for each measure that has that ruling.
std::vector<std::string> explain_rulings(const Standings& standings, Ruling ruling);

}  // namespace perftally
