// libpfm4, which holds the vendors' tables of events. It keeps that library in a single file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "events/event.h"

namespace perftally {

// The events of one kind of core, or of one box.
struct PfmTable {
  std::string name;
  bool is_core = false;
  // libpfm takes it to fit this host.
  bool is_detected = false;
  // It holds only what all processors of the architecture have.
  bool is_generic = false;
  int first_event = -1;
};

struct PfmEvent {
  struct Mask {
    std::string name;
    std::string description;
  };
  std::string name;
  std::string description;
  std::vector<Mask> masks;
};

struct PfmCode {
  // For a core, perf's three words of config. For a box, the values of its registers.
  std::array<std::uint64_t, 3> words{};
  Modifiers modifiers;
  std::optional<SampleRate> rate;
  // "EVENT.MASK" for each mask, with synonyms and defaults worked out; or else "EVENT".
  std::vector<std::string> names;
};

// The library is loaded at the first of these calls: linking to it would cost every start 40,000
// relocations. Each table can be used on any host. None if the library is not installed.
const std::vector<PfmTable>& pfm_tables();

// In any letter case.
std::optional<PfmEvent> pfm_event(const PfmTable& table, const std::string& name);
std::vector<PfmEvent> pfm_events(const PfmTable& table);

// For "EVENT:MASK:attribute=1". Throws libpfm's reason.
PfmCode pfm_encode(const PfmTable& table, const std::string& text);

}  // namespace perftally
