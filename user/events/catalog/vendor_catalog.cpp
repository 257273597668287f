#include "events/catalog/vendor_catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "events/catalog/pfm_errata.h"

namespace perftally {
namespace {

Error encoding_error(const PfmEvent& event, const std::string& text, const Error& reason) {
  std::vector<std::string> names;
  names.reserve(event.masks.size());
  for (const PfmName& mask : event.masks) names.push_back(lower(event.name + "." + mask.name));
  std::string hint = suggest(text, names);
  if (hint.empty() || std::ranges::count(names, lower(text)) > 0)
    hint = fmt::format("`perftally list {}` shows its unit masks", lower(event.name));
  return Error(fmt::format("libpfm4 cannot encode '{}': {}", text, reason.what()), hint);
}

// Throws if the code has bits outside the PMU's format fields. The kernel would drop them silently
// and count something else.
std::array<std::uint64_t, 3> config_for_uncore_pmu(const Pmu& uncore_pmu,
                                                   std::array<std::uint64_t, 3> words) {
  // The privilege level, interrupt and enable bits, which the kernel sets itself.
  constexpr std::uint64_t kControl = 0x300'0053'0000;
  // A cache slice has two filter registers, which share config1.
  if (uncore_pmu.matches_pattern("cbox") || uncore_pmu.matches_pattern("cha"))
    words = {words[0], words[1] | words[2] << 32U};

  std::array<std::uint64_t, 3> known{};
  for (const std::string& name : uncore_pmu.field_names())
    if (const auto field = uncore_pmu.field(name)) known.at(field->word) |= field->mask;
  words[0] &= known[0] | ~kControl;
  for (std::size_t word = 0; word < words.size(); ++word)
    if ((words.at(word) & ~known.at(word)) != 0)
      throw Error(fmt::format("this kernel's {} has no fields for all of that event's code",
                              pmu_family(uncore_pmu.name())));
  return words;
}

}  // namespace

VendorCatalog::VendorCatalog(const std::string& sysfs, const std::vector<Pmu>& pmus) : pmus_(pmus) {
  try {
    tables_ = matching_pfm_tables(sysfs, pmus);
  } catch (const Error& error) {
    load_error_ = error;
  }
  for (const MatchingPfmTable& matching : tables_)
    if (const std::string family(pmu_family(matching.pmu));
        std::ranges::count(families_, family, &MatchingPfmTable::pmu) == 0)
      families_.push_back({matching.table, family});
}

const Pmu* VendorCatalog::find_uncore_pmu(const std::string& pattern) const {
  const auto uncore_pmu =
      std::ranges::find_if(pmus_, [&](const Pmu& pmu) { return pmu.matches_pattern(pattern); });
  return uncore_pmu == pmus_.end() ? nullptr : &*uncore_pmu;
}

std::optional<VendorCatalog::Match> VendorCatalog::match(const std::string& name) const {
  const std::size_t colons = name.find("::");
  const bool names_table = colons != std::string::npos;
  const std::string text = names_table ? name.substr(colons + 2) : name;
  for (const MatchingPfmTable& matching : names_table ? tables_ : families_)
    if (!names_table || equals_ignore_case(matching.table->name, name.substr(0, colons)))
      if (auto event = pfm_event(*matching.table, text.substr(0, text.find_first_of(".:"))))
        return Match{&matching, std::move(*event), text, names_table};
  return std::nullopt;
}

VendorEvent VendorCatalog::encode(const Match& match) const {
  const auto& [table, pmu] = *match.matching;
  PfmCode code;
  try {
    code = pfm_encode(*table, match.text);
  } catch (const Error& reason) {
    throw encoding_error(match.event, match.text, reason);
  }
  // libpfm4 replaces a synonym by the masks that it stands for, so add the typed names for the
  // errata.
  const std::vector<std::string_view> pieces = split(match.text, ".:");
  for (const std::string_view mask : std::span(pieces).subspan(1))
    code.names.push_back(fmt::format("{}.{}", match.event.name, mask));
  apply_pfm_errata(*table, code);
  if (table->is_core) return {"", code.words, code.modifiers, code.rate};

  // The kernel omits the instance number if a PMU has only one instance.
  const Pmu* uncore_pmu = find_uncore_pmu(pmu);
  if (uncore_pmu == nullptr && pmu.ends_with("_0")) {
    const Pmu* only = find_uncore_pmu(std::string(pmu_family(pmu)));
    if (only != nullptr && only->name() == pmu_family(pmu)) uncore_pmu = only;
  }
  if (uncore_pmu == nullptr)
    throw Error(fmt::format("'{}' needs the PMU {}, which this machine lacks", match.text, pmu),
                "most virtual machines have no uncore PMUs; `perftally doctor` shows what is here");
  return {match.names_table ? uncore_pmu->name() : pmu,
          config_for_uncore_pmu(*uncore_pmu, code.words)};
}

std::optional<VendorEvent> VendorCatalog::find(const std::string& name) const {
  std::optional<Error> first_error;
  for (const auto& spelling : {std::optional(name), libpfm_spelling(name)}) {
    try {
      if (const auto found = spelling ? match(*spelling) : std::nullopt) return encode(*found);
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);

  const std::string table = name.substr(0, name.find("::"));
  if (!load_error_ && table != name &&
      std::ranges::none_of(tables_, [&](const MatchingPfmTable& matching) {
        return equals_ignore_case(matching.table->name, table);
      }))
    throw Error(fmt::format("'{}' is none of libpfm4's tables for this machine", table),
                fmt::format("leave it out; the core table is {}", tables_.front().table->name));
  return std::nullopt;
}

bool VendorCatalog::is_name_suffix(const std::string& name, const std::string& letters) const {
  auto found = match(name);
  if (const auto other = libpfm_spelling(name); !found && other) found = match(*other);
  if (!found || letters.empty()) return false;
  // These are libpfm4's edge and invert attributes.
  if ((letters == "e" || letters == "I") && name.find(':') != std::string::npos) return true;
  return name.find('.') == std::string::npos &&
         std::ranges::any_of(found->event.masks, [&](const PfmName& mask) {
           return equals_ignore_case(mask.name, letters);
         });
}

std::vector<PfmName> VendorCatalog::names() const {
  std::vector<PfmName> names;
  for (const auto& [table, family] : families_) {
    if (!table->is_core && find_uncore_pmu(family) == nullptr) continue;
    for (const PfmEvent& event : pfm_events(*table)) {
      if (event.masks.empty()) names.push_back({lower(event.name), event.description});
      for (const PfmName& mask : event.masks)
        names.push_back({lower(event.name + "." + mask.name),
                         mask.description.empty() ? event.description : mask.description});
    }
  }
  return names;
}

}  // namespace perftally
