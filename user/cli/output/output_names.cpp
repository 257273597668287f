#include "cli/output/output_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

struct FormatEndings {
  std::string_view format;
  // Separated by spaces. Hints suggest the first.
  std::string_view endings;
};

constexpr std::array kFormatEndings{
    FormatEndings{"json", ".json"},
    FormatEndings{"jsonl", ".jsonl .ndjson"},
    FormatEndings{"csv", ".csv"},
    FormatEndings{"markdown", ".md .markdown"},
    FormatEndings{"folded", ".folded .collapsed"},
    FormatEndings{"pprof", ".pprof .pb .prof .pprof.gz .pb.gz .prof.gz"},
    FormatEndings{"html", ".html .htm"},
    FormatEndings{"perf.data", ".data"}};

// Formats that perftally never writes. Errors call each by its extension.
constexpr std::string_view kOtherEndings =
    ".tsv .svg .svgz .png .jpg .jpeg .gif .webp .pdf .eps .dot .xml .xhtml .yaml .yml .toml .xls "
    ".xlsx .ods .docx .parquet .arrow .sqlite .sqlite3 .db .prom .jfr .speedscope .cpuprofile "
    ".pftrace .perfetto-trace .callgrind .zip .tar .tgz .7z";
constexpr std::string_view kCompressedEndings = ".gz .zst .zstd .xz .bz2 .lz4 .br";

// Returns the matching extension without its dot, or "" if none matches.
std::string_view ending_among(std::string_view name, std::string_view endings) {
  for (const std::string_view ending : split(endings, " "))
    if (name.ends_with(ending)) return ending.substr(1);
  return {};
}

std::string describe_menu(const FormatMenu& menu) {
  std::vector<std::string> entries;
  for (const std::string& name : menu.names) {
    const auto* known = std::ranges::find(kFormatEndings, name, &FormatEndings::format);
    entries.push_back(known == kFormatEndings.end()
                          ? name + (name == "table" ? " (.txt)" : "")
                          : fmt::format("{} ({})", name, split(known->endings, " ").front()));
  }
  return (entries.size() == 1 ? "its format is " : "its formats are ") + join(entries, ", ");
}

std::string remedy_for(const std::string& promise, const FormatMenu& menu) {
  const auto has = [&](std::string_view name) { return std::ranges::count(menu.names, name) > 0; };
  if (promise == "perf.data" && has("pprof"))
    return "; a .pprof file keeps a profile for `perftally report`";
  if (promise == "svg" && has("html"))
    return "; .html is a flame graph, and flamegraph.pl draws an SVG from .folded";
  if (promise == "jsonl" && has("csv")) return "; JSON has a line for each interval of -I";
  if (!ending_among("." + promise, kCompressedEndings).empty())
    return "; to compress one, pipe `-o -` into the compressor";
  return "";
}

std::size_t format_for(const std::string& path, const FormatMenu& menu) {
  const std::string promise = promised_format(path);
  if (promise.empty()) return menu.chosen.value_or(0);
  if (const auto other = menu.also.find(promise); other != menu.also.end()) return other->second;
  // A pprof profile is a gzip file.
  const bool is_pprof = promise == "gz" && menu.chosen && menu.names[*menu.chosen] == "pprof";
  const auto found = std::ranges::find(menu.names, is_pprof ? "pprof" : promise);
  if (found != menu.names.end()) return static_cast<std::size_t>(found - menu.names.begin());
  throw Error(
      fmt::format("the name '{}' stands for the {} format, which this command does not write", path,
                  promise),
      describe_menu(menu) + remedy_for(promise, menu));
}

}  // namespace

std::string promised_format(const std::string& path) {
  const std::string name = lower(trim(std::filesystem::path(path).filename().native()));
  for (const auto& [format, endings] : kFormatEndings)
    if (!ending_among(name, endings).empty()) return std::string(format);
  if (const std::string_view other = ending_among(name, kOtherEndings); !other.empty())
    return std::string(other);
  if (const std::string_view packed = ending_among(name, kCompressedEndings); !packed.empty()) {
    const std::string inner = promised_format(name.substr(0, name.rfind('.')));
    return fmt::format("{}{}{}", inner, inner.empty() ? "" : ".", packed);
  }
  // perf keeps older recordings as perf.data.old and perf.data.TIMESTAMP.
  constexpr std::string_view kRecording = "perf.data.";
  const std::string suffix = name.starts_with(kRecording) ? name.substr(kRecording.size()) : "";
  return suffix == "old" || parse_digits(suffix, 10) ? "perf.data" : "";
}

std::vector<NamedOutput> name_outputs(const std::vector<std::string>& paths,
                                      const FormatMenu& menu) {
  if (paths.empty()) return {{std::nullopt, menu.chosen.value_or(0)}};
  std::vector<NamedOutput> outputs;
  outputs.reserve(paths.size());
  for (const std::string& path : paths) outputs.push_back({path, format_for(path, menu)});
  if (menu.chosen && std::ranges::count(outputs, *menu.chosen, &NamedOutput::format) == 0)
    throw Error(
        fmt::format("the options ask for the {} format, but the name '{}' stands for {}",
                    menu.names[*menu.chosen], paths.front(), promised_format(paths.front())),
        "change the name, or let it choose the format; " + describe_menu(menu));
  return outputs;
}

}  // namespace perftally
