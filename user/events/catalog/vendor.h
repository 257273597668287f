// The events that a processor's vendor names, in perf's spelling and in libpfm's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "events/catalog/processor.h"

namespace perftally {

struct VendorEvent {
  // A box, or a kind of box. Empty for the cores.
  std::string pmu;
  std::array<std::uint64_t, 3> config{};
  Modifiers modifiers;
  std::optional<SampleRate> rate;
};

struct VendorName {
  std::string name;
  std::string description;
};

class Vendor {
 public:
  // `pmus` must outlive it.
  Vendor(const std::string& sysfs, const std::vector<Pmu>& pmus);

  // Set if there are no names for this machine.
  const std::optional<Error>& lack() const { return lack_; }

  // Empty if no event begins so. Throws if the rest is at fault, or the event's box is missing.
  std::optional<VendorEvent> find(const std::string& name) const;

  // Whether letters after the name, which could be perf's modifiers, go on with libpfm's spelling,
  // as in UNC_M_CAS_COUNT:RD.
  bool continues(const std::string& name, const std::string& letters) const;

  // "event.mask" in small letters, of the cores and of the boxes that are there. A few of them
  // are valid only with another mask.
  std::vector<VendorName> names() const;

 private:
  struct Match {
    const FittingTable* fitting = nullptr;
    PfmEvent event;
    // Without the table.
    std::string text;
    bool names_table = false;
  };

  std::optional<Match> match(const std::string& name) const;
  VendorEvent encode(const Match& match) const;
  const Pmu* first_box(const std::string& pattern) const;

  const std::vector<Pmu>& pmus_;
  std::vector<FittingTable> tables_;
  // Boxes of a kind have the same events, so this holds the first of each.
  std::vector<FittingTable> kinds_;
  std::optional<Error> lack_;
};

}  // namespace perftally
