// The pages of `top` that hold text: its help, and the warnings of the run.
#pragma once

#include "commands/top/screen/text_layout.h"

namespace perftally {

std::vector<ScreenLine> help_page(std::size_t width, const TextLayout& layout);
std::vector<ScreenLine> warnings_page(const std::vector<std::string>& warnings, std::size_t width,
                                      const TextLayout& layout);

}  // namespace perftally
