// Parses perf's event syntax into a tree. resolve.h then looks the names up.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace perftally {

inline constexpr std::size_t kMaxEventTextSize = 65536;

// A piece of the text, and its offset.
struct Word {
  std::string text;
  std::size_t at = 0;
};

struct TermSyntax {
  Word name;
  std::optional<Word> value;
};

struct EventSyntax {
  // The event as typed, with its own modifiers and without those of its group.
  std::string text;
  // "cycles", "r1a8", "sched:sched_switch", "skx::UOPS_ISSUED:ANY:c=1", or what precedes "/terms/".
  Word name;
  std::optional<std::vector<TermSyntax>> terms;
  Word modifiers;
  // The length of the name within `text`.
  std::size_t name_size = 0;
};

// An event outside braces is a group of one.
struct GroupSyntax {
  std::vector<EventSyntax> events;
  Word modifiers;
  bool has_braces = false;
};

std::vector<GroupSyntax> parse_events(std::string_view text);

// Turns a group, which must not be empty, back into text.
std::string format_group(const GroupSyntax& group);

// Parses terms such as "event=0x3c,umask=1", as in a sysfs alias.
std::vector<TermSyntax> parse_terms(std::string_view text);

// Whether an EventSyntax::name has the form of a tracepoint.
bool may_be_tracepoint(std::string_view name);

// Builds an error that quotes the text with a caret under offset `at`.
Error error_at(std::string_view text, std::size_t at, std::string_view problem,
               std::string hint = {});

}  // namespace perftally
