// Parses CSV text. This is the only file that uses libcsv.
#pragma once

#include <string>
#include <vector>

namespace perftally {

using CsvRow = std::vector<std::string>;

// Fields are trimmed, and empty lines left out. Throws Malformed if a quote is out of place.
std::vector<CsvRow> read_csv(std::string_view text, char separator);

// For the tables that are embedded in the program. Leaves out the header row.
std::vector<CsvRow> read_csv_table(std::string_view text);

}  // namespace perftally
