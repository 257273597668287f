// Chooses the format of each -o by its file extension, and rejects an extension that implies a
// format which the command cannot write.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perftally {

// The formats that one command can write. A format is identified by its index in `names`.
struct FormatChoices {
  // As --format spells them. The first is the default.
  std::vector<std::string> names;
  // The value of --format. It applies to each output whose extension implies no format.
  std::optional<std::size_t> chosen;
  // Other implied formats that this run accepts, such as "jsonl" when JSON has a line per interval.
  std::map<std::string, std::size_t> extra_extensions = {};
};

struct OutputSpec {
  // "-" is standard output. Unset for the command's default stream.
  std::optional<std::string> path;
  std::size_t format = 0;
};

// Returns the format that the extension implies, in any letter case, such as "json", "svg" or
// "perf.data". Returns "" if it implies none, like .txt.
std::string format_of_extension(const std::string& path);

// Returns one output for each path, or one for the default stream if there are no paths. Throws if
// an extension implies an unsupported format, or if no output would get the format of --format.
std::vector<OutputSpec> make_output_specs(const std::vector<std::string>& paths,
                                          const FormatChoices& choices);

}  // namespace perftally
