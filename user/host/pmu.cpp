#include "host/pmu.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

// Returns the entry with its own spelling. An exact match wins.
std::optional<std::string> find_ignoring_case(const std::vector<std::string>& names,
                                              std::string_view wanted) {
  if (std::ranges::count(names, wanted) > 0) return std::string(wanted);
  for (const std::string& name : names)
    if (equals_ignore_case(name, wanted)) return name;
  return std::nullopt;
}

// "config1:0-7,32-35"
std::optional<PmuField> parse_field(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto word = config_word(text.substr(0, colon));
  if (!word || colon == std::string_view::npos) return std::nullopt;

  PmuField field{.word = *word};
  for (const std::string_view range : split(text.substr(colon + 1), ",")) {
    const std::vector<std::string_view> ends = split(range, "-");
    if (ends.empty()) return std::nullopt;
    const auto first = parse_digits(ends.front(), 10);
    const auto last = parse_digits(ends.back(), 10);
    if (!first || !last || *last > 63) return std::nullopt;
    for (std::uint64_t bit = *first; bit <= *last; ++bit) field.mask |= std::uint64_t{1} << bit;
  }
  return field;
}

}  // namespace

std::optional<std::size_t> config_word(std::string_view name) {
  constexpr std::array<std::string_view, 3> kWords{"config", "config1", "config2"};
  for (std::size_t word = 0; word < kWords.size(); ++word)
    if (equals_ignore_case(kWords[word], name)) return word;
  return std::nullopt;
}

std::vector<Pmu> Pmu::all(const std::string& sysfs) {
  const std::string directory = sysfs + "/bus/event_source/devices/";
  std::vector<Pmu> pmus;
  for (const std::string& name : list_directory(directory))
    pmus.push_back(Pmu(name, directory + name));
  std::ranges::stable_sort(
      pmus, {}, [](const Pmu& pmu) { return std::pair(pmu_family(pmu.name_), pmu.name_.size()); });
  return pmus;
}

// Arm numbers its instances by their hexadecimal addresses. A suffix of two such digits is part of
// the name, as in cpum_cf.
std::string_view pmu_family(std::string_view name) {
  const std::size_t last = name.rfind('_');
  if (last == std::string_view::npos) return name;
  const std::string_view suffix = name.substr(last + 1);
  const bool numbered = parse_digits(suffix, 10) || (suffix.size() > 2 && parse_digits(suffix, 16));
  return numbered ? name.substr(0, last) : name;
}

bool Pmu::matches_pattern(std::string_view pattern) const {
  const std::string typed(pattern);
  for (const std::string& full : {typed, "uncore_" + typed})
    for (const std::string& own : {name_, std::string(pmu_family(name_))})
      if (fnmatch(full.c_str(), own.c_str(), FNM_CASEFOLD) == 0) return true;
  return false;
}

const std::optional<std::string>& Pmu::read(const std::string& file) const {
  auto found = files_.find(file);
  if (found == files_.end())
    found = files_.emplace(file, read_sysfs_attribute(directory_ + "/" + file)).first;
  return found->second;
}

std::optional<std::uint32_t> Pmu::type() const {
  const auto type = parse_unsigned(read("type").value_or(""));
  return type ? std::optional(static_cast<std::uint32_t>(*type)) : std::nullopt;
}

std::optional<CpuList> Pmu::cpu_list(const char* file) const {
  const auto& text = read(file);
  return text ? std::optional(parse_cpu_list(*text)) : std::nullopt;
}

const std::vector<std::string>& Pmu::field_names() const {
  if (!field_names_) field_names_ = list_directory(directory_ + "/format");
  return *field_names_;
}

std::optional<PmuField> Pmu::field(std::string_view name) const {
  const auto spelling = find_ignoring_case(field_names(), name);
  if (!spelling) return std::nullopt;
  const std::string text = read("format/" + *spelling).value_or("");
  if (const auto field = parse_field(text)) return field;
  throw Error(fmt::format("cannot use the term '{}' of {}, which is '{}'", *spelling, name_, text),
              "terms can set config, config1 and config2");
}

const std::vector<std::string>& Pmu::alias_names() const {
  if (alias_names_) return *alias_names_;
  alias_names_ = list_directory(directory_ + "/events");
  std::erase_if(*alias_names_, [](std::string_view name) {
    return name.ends_with(".scale") || name.ends_with(".unit") || name.ends_with(".per-pkg") ||
           name.ends_with(".snapshot");
  });
  return *alias_names_;
}

std::optional<PmuAlias> Pmu::alias(std::string_view name) const {
  const auto spelling = find_ignoring_case(alias_names(), name);
  if (!spelling) return std::nullopt;

  const std::string path = "events/" + *spelling;
  const auto& terms = read(path);
  if (!terms) return std::nullopt;
  PmuAlias alias{.terms = *terms,
                 .unit = read(path + ".unit").value_or(""),
                 .per_package = read(path + ".per-pkg").value_or("0") != "0",
                 .snapshot = read(path + ".snapshot").value_or("0") != "0"};
  const auto& scale = read(path + ".scale");
  if (scale &&
      std::from_chars(scale->data(), scale->data() + scale->size(), alias.scale).ec != std::errc())
    throw Error(
        fmt::format("{}/{}.scale holds '{}', which is not a number", directory_, path, *scale));
  return alias;
}

}  // namespace perftally
