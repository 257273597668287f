#include "events/catalog/vendor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "events/catalog/amendments.h"

namespace perftally {
namespace {

Error refusal(const PfmEvent& event, const std::string& text, const Error& reason) {
  std::vector<std::string> names;
  names.reserve(event.masks.size());
  for (const PfmEvent::Mask& mask : event.masks)
    names.push_back(lower(event.name + "." + mask.name));
  std::string hint = suggest(text, names);
  if (hint.empty() || std::ranges::count(names, lower(text)) > 0)
    hint = fmt::format("`perftally list {}` shows its unit masks", lower(event.name));
  return Error(fmt::format("libpfm4 cannot encode '{}': {}", text, reason.what()), hint);
}

// Throws if the code has bits outside the PMU's format fields. The kernel would drop them silently
// and count something else.
std::array<std::uint64_t, 3> config_on_box(const Pmu& box, std::array<std::uint64_t, 3> words) {
  // The privilege level, interrupt and enable bits, which the kernel sets itself.
  constexpr std::uint64_t kControl = 0x300'0053'0000;
  // A cache slice has two filter registers, which share config1.
  if (box.answers_to("cbox") || box.answers_to("cha"))
    words = {words[0], words[1] | words[2] << 32U};

  std::array<std::uint64_t, 3> known{};
  for (const std::string& name : box.field_names())
    if (const auto field = box.field(name)) known.at(field->word) |= field->mask;
  words[0] &= known[0] | ~kControl;
  for (std::size_t word = 0; word < words.size(); ++word)
    if ((words.at(word) & ~known.at(word)) != 0)
      throw Error(fmt::format("this kernel's {} has no fields for all of that event's code",
                              pmu_family(box.name())));
  return words;
}

}  // namespace

Vendor::Vendor(const std::string& sysfs, const std::vector<Pmu>& pmus) : pmus_(pmus) {
  try {
    tables_ = fitting_tables(sysfs, pmus);
  } catch (const Error& error) {
    lack_ = error;
  }
  for (const FittingTable& fitting : tables_)
    if (const std::string kind(pmu_family(fitting.pmu));
        std::ranges::count(kinds_, kind, &FittingTable::pmu) == 0)
      kinds_.push_back({fitting.table, kind});
}

const Pmu* Vendor::first_box(const std::string& pattern) const {
  const auto box =
      std::ranges::find_if(pmus_, [&](const Pmu& pmu) { return pmu.answers_to(pattern); });
  return box == pmus_.end() ? nullptr : &*box;
}

std::optional<Vendor::Match> Vendor::match(const std::string& name) const {
  const std::size_t colons = name.find("::");
  const bool names_table = colons != std::string::npos;
  const std::string text = names_table ? name.substr(colons + 2) : name;
  for (const FittingTable& fitting : names_table ? tables_ : kinds_)
    if (!names_table || same_letters(fitting.table->name, name.substr(0, colons)))
      if (auto event = pfm_event(*fitting.table, text.substr(0, text.find_first_of(".:"))))
        return Match{&fitting, std::move(*event), text, names_table};
  return std::nullopt;
}

VendorEvent Vendor::encode(const Match& match) const {
  const auto& [table, pmu] = *match.fitting;
  PfmCode code;
  try {
    code = pfm_encode(*table, match.text);
  } catch (const Error& reason) {
    throw refusal(match.event, match.text, reason);
  }
  // libpfm4 replaces a synonym by the masks that it stands for, so add the typed names for the
  // errata.
  const std::vector<std::string_view> pieces = split(match.text, ".:");
  for (const std::string_view mask : std::span(pieces).subspan(1))
    code.names.push_back(fmt::format("{}.{}", match.event.name, mask));
  correct_code(*table, code);
  if (table->is_core) return {"", code.words, code.modifiers, code.rate};

  // The kernel omits the instance number if a PMU has only one instance.
  const Pmu* box = first_box(pmu);
  if (box == nullptr && pmu.ends_with("_0")) {
    const Pmu* only = first_box(std::string(pmu_family(pmu)));
    if (only != nullptr && only->name() == pmu_family(pmu)) box = only;
  }
  if (box == nullptr)
    throw Error(fmt::format("'{}' needs the PMU {}, which this machine lacks", match.text, pmu),
                "most virtual machines have no uncore PMUs; `perftally doctor` shows what is here");
  return {match.names_table ? box->name() : pmu, config_on_box(*box, code.words)};
}

std::optional<VendorEvent> Vendor::find(const std::string& name) const {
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
  if (!lack_ && table != name && std::ranges::none_of(tables_, [&](const FittingTable& fitting) {
        return same_letters(fitting.table->name, table);
      }))
    throw Error(fmt::format("'{}' is none of libpfm4's tables for this machine", table),
                fmt::format("leave it out; the core table is {}", tables_.front().table->name));
  return std::nullopt;
}

bool Vendor::continues(const std::string& name, const std::string& letters) const {
  auto found = match(name);
  if (const auto other = libpfm_spelling(name); !found && other) found = match(*other);
  if (!found || letters.empty()) return false;
  // These are libpfm4's edge and invert attributes.
  if ((letters == "e" || letters == "I") && name.find(':') != std::string::npos) return true;
  return name.find('.') == std::string::npos &&
         std::ranges::any_of(found->event.masks, [&](const PfmEvent::Mask& mask) {
           return same_letters(mask.name, letters);
         });
}

std::vector<VendorName> Vendor::names() const {
  std::vector<VendorName> names;
  for (const auto& [table, kind] : kinds_) {
    if (!table->is_core && first_box(kind) == nullptr) continue;
    for (const PfmEvent& event : pfm_events(*table)) {
      if (event.masks.empty()) names.push_back({lower(event.name), event.description});
      for (const PfmEvent::Mask& mask : event.masks)
        names.push_back({lower(event.name + "." + mask.name),
                         mask.description.empty() ? event.description : mask.description});
    }
  }
  return names;
}

}  // namespace perftally
