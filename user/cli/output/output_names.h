// Chooses the format of each -o by its name, and refuses a name that promises another.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perftally {

// The formats of one command. Each is known by its index in `names`.
struct FormatMenu {
  // As --format spells them. The first is the default.
  std::vector<std::string> names;
  // What an option chose. It holds for the names that promise no format.
  std::optional<std::size_t> chosen;
  // Further promises that this run can keep, such as "jsonl" where JSON has a line per interval.
  std::map<std::string, std::size_t> also = {};
};

struct NamedOutput {
  // "-" is standard output. Empty for the command's usual stream.
  std::optional<std::string> path;
  std::size_t format = 0;
};

// What the name's ending promises, in any letter case, such as "json", "svg" or "perf.data". Empty
// if it promises nothing, as .txt does.
std::string promised_format(const std::string& path);

// One for each path, or without paths one for the usual stream. Throws if a name promises what the
// menu lacks, or if no output is left for the chosen format.
std::vector<NamedOutput> name_outputs(const std::vector<std::string>& paths,
                                      const FormatMenu& menu);

}  // namespace perftally
