#include "commands/top/screen/text_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "formats/escape.h"

namespace perftally {

// Terminals disagree on how a zero-width character affects its neighbour, so those are escaped too.
std::wstring TextLayout::to_display_text(std::string_view text) const {
  const std::string valid = printable(text);
  std::wstring result;
  for (std::size_t at = 0; at < valid.size();) {
    const auto lead = static_cast<unsigned char>(valid[at++]);
    const int size = std::countl_one(lead);
    std::uint32_t code = lead & (0x7fU >> size);
    for (int more = 1; more < size; ++more)
      code = code << 6U | (static_cast<unsigned char>(valid[at++]) & 0x3fU);
    if (char_width_(static_cast<wchar_t>(code)) > 0) {
      result += static_cast<wchar_t>(code);
    } else {
      const std::string escape =
          code > 0xffff ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
      result.append(escape.begin(), escape.end());
    }
  }
  return result;
}

wchar_t TextLayout::symbol(wchar_t wanted, wchar_t ascii) const {
  return char_width_(wanted) == 1 ? wanted : ascii;
}

std::size_t TextLayout::width(std::wstring_view text) const {
  std::size_t sum = 0;
  for (const wchar_t one : text) sum += static_cast<std::size_t>(char_width_(one));
  return sum;
}

std::size_t TextLayout::width(const ScreenLine& line) const {
  std::size_t sum = 0;
  for (const StyledText& part : line) sum += width(part.text);
  return sum;
}

std::size_t TextLayout::count_fitting(std::wstring_view text, std::size_t max_width) const {
  std::size_t count = 0;
  for (std::size_t used = 0; count < text.size(); ++count) {
    used += width(text.substr(count, 1));
    if (used > max_width) break;
  }
  return count;
}

std::wstring TextLayout::pad_or_cut(std::wstring text, std::size_t max_width, Align align,
                                    bool keep_end) const {
  if (max_width == 0) return {};
  if (width(text) > max_width) {
    if (keep_end) std::ranges::reverse(text);
    text.resize(count_fitting(text, max_width - 1));
    text += symbol(L'…', L'+');
    if (keep_end) std::ranges::reverse(text);
  }
  return text.insert(align == Align::kLeft ? text.size() : 0, max_width - width(text), L' ');
}

ScreenLine TextLayout::clip(ScreenLine line, std::size_t max_width) const {
  for (StyledText& part : line) {
    if (width(part.text) > max_width) part.text = pad_or_cut(std::move(part.text), max_width);
    max_width -= width(part.text);
  }
  return line;
}

std::vector<std::wstring> TextLayout::wrap(std::wstring_view text, std::size_t max_width) const {
  std::vector<std::wstring> lines;
  do {
    std::size_t count = std::max<std::size_t>(count_fitting(text, max_width), 1);
    if (const std::size_t space = text.rfind(L' ', count);
        count < text.size() && space != std::wstring_view::npos && space > 0)
      count = space;
    lines.emplace_back(text.substr(0, count));
    text.remove_prefix(std::min(text.find_first_not_of(L' ', count), text.size()));
  } while (!text.empty());
  return lines;
}

}  // namespace perftally
