// Writes the result of `compare` as a table, Markdown or JSON, and reads the JSON as a baseline.
#pragma once

#include "commands/compare/contest.h"
#include "formats/writer.h"

namespace perftally {

void write_contest_table(const Standings& standings, const Sink& sink);
void write_contest_markdown(const Standings& standings, const Sink& sink);
void write_contest_json(const Standings& standings, const Sink& sink);

// `name` is the file's name, for error messages.
Contest read_contest_json(std::string_view text, const std::string& name);

// "higher", "lower" or "within noise".
std::string_view direction_of(const RelativeChange& change);

// Returns a sentence for each quantity that has the given result.
std::vector<std::string> explain_rulings(const Standings& standings, Ruling ruling);

}  // namespace perftally
