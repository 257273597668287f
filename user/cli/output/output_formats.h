// Chooses the format of each -o by its file extension, and rejects an extension that implies a
// format which the command cannot write.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perftally {

struct OutputSpec {
  // "-" is standard output. Unset for the command's default stream.
  std::optional<std::string> path;
  // An index into OutputChoices::formats.
  std::size_t format = 0;
};

// The formats that one command can write, and the values of its -o and --format.
struct OutputChoices {
  // As --format spells them. The first is the default.
  std::vector<std::string> formats;
  std::vector<std::string> paths;
  // The value of --format. It applies to each output whose extension implies no format.
  std::optional<std::size_t> chosen;
  // Maps further formats that an extension may imply to indexes into `formats`. An example is
  // "jsonl", which is accepted when JSON has a line per interval.
  std::map<std::string, std::size_t> extra_extensions;
};

// Returns one output for each path, or one for the default stream if there are no paths. Throws if
// an extension implies an unsupported format, or if no output would get the format of --format.
std::vector<OutputSpec> make_output_specs(const OutputChoices& choices);

}  // namespace perftally
