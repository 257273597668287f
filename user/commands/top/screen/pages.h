// The pages of `top` that hold text: its help, and the warnings of the run.
#pragma once

#include "commands/top/screen/text.h"

namespace perftally {

std::vector<ScreenLine> help_page(std::size_t width, const Typesetter& type);
std::vector<ScreenLine> warnings_page(const std::vector<std::string>& warnings, std::size_t width,
                                      const Typesetter& type);

}  // namespace perftally
