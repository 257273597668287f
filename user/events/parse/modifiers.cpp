#include "events/parse/modifiers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace perftally {
namespace {

struct Flag {
  char letter;
  bool Modifiers::*member;
};

constexpr std::array kFlags{Flag{'u', &Modifiers::user},       Flag{'k', &Modifiers::kernel},
                            Flag{'h', &Modifiers::hypervisor}, Flag{'G', &Modifiers::guest},
                            Flag{'H', &Modifiers::host},       Flag{'I', &Modifiers::non_idle},
                            Flag{'D', &Modifiers::pinned},     Flag{'e', &Modifiers::exclusive},
                            Flag{'W', &Modifiers::weak},       Flag{'S', &Modifiers::sample_read},
                            Flag{'P', &Modifiers::max_precise}};

}  // namespace

void apply_modifiers(std::string_view text, const Word& letters, Modifiers& modifiers) {
  for (std::size_t i = 0; i < letters.text.size(); ++i) {
    const char letter = letters.text[i];
    const auto* flag = std::find_if(kFlags.begin(), kFlags.end(),
                                    [&](const Flag& other) { return other.letter == letter; });
    if (flag != kFlags.end()) {
      modifiers.*flag->member = true;
    } else if (letter != 'p') {
      throw error_at(text, letters.at + i, fmt::format("unsupported modifier '{}'", letter),
                     "the modifiers are u k h G H I D e W S p P, and their case matters");
    } else if (++modifiers.precise > kMaxPreciseIp) {
      throw error_at(text, letters.at + i, "the highest precise level is ppp");
    }
  }
}

}  // namespace perftally
