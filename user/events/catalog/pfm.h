// Wraps libpfm4, which has the vendors' event tables. No other file uses that library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "events/event.h"

namespace perftally {

// The event table of one core type or one uncore PMU instance.
struct PfmTable {
  std::string name;
  bool is_core = false;
  // libpfm4 detected this PMU on the host.
  bool is_detected = false;
  // The table has only the architectural events, which all processors have.
  bool is_generic = false;
  int first_event = -1;
};

// The name of an event or of a unit mask.
struct PfmName {
  std::string name;
  std::string description;
};

struct PfmEvent {
  std::string name;
  std::string description;
  std::vector<PfmName> masks;
};

struct PfmCode {
  // For a core event, config, config1 and config2. For an uncore event, the register values.
  std::array<std::uint64_t, 3> words{};
  Modifiers modifiers;
  std::optional<SampleRate> rate;
  // "EVENT.MASK" for each unit mask, with synonyms and defaults resolved, or just "EVENT".
  std::vector<std::string> names;
};

// The first call loads the library with dlopen(), because linking to it would cost every start
// 40,000 relocations. Every table can be used on any host. Empty if libpfm4 is not installed.
const std::vector<PfmTable>& pfm_tables();

// Looks an event up, ignoring case.
std::optional<PfmEvent> pfm_event(const PfmTable& table, const std::string& name);
std::vector<PfmEvent> pfm_events(const PfmTable& table);

// Encodes "EVENT:MASK:attribute=1". Throws an Error with libpfm4's message.
PfmCode pfm_encode(const PfmTable& table, const std::string& text);

}  // namespace perftally
