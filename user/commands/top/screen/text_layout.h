// Styled lines for the screen of `top`, and the measuring, cutting and wrapping of text in terminal
// columns.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/table/grid.h"

namespace perftally {

enum class TextStyle { kPlain, kDim, kBold, kHeading, kSelected, kAccent, kWarning };

struct StyledText {
  std::wstring text;
  TextStyle style = TextStyle::kPlain;
};

using ScreenLine = std::vector<StyledText>;

struct ScreenSize {
  std::size_t width = 0;
  std::size_t height = 0;
};

class TextLayout {
 public:
  // Like wcwidth(): returns the columns of a character, or -1 if the terminal cannot show it.
  using CharWidth = std::function<int(wchar_t)>;

  explicit TextLayout(CharWidth char_width) : char_width_(std::move(char_width)) {}

  // Decodes any bytes. Characters that are invalid, unprintable or of zero width become escapes.
  std::wstring to_display_text(std::string_view text) const;
  // Returns `wanted` if the terminal can show it in one column, or else `ascii`.
  wchar_t symbol(wchar_t wanted, wchar_t ascii) const;

  std::size_t width(std::wstring_view text) const;
  std::size_t width(const ScreenLine& line) const;

  // Makes the text exactly `max_width` wide. An ellipsis replaces its end if it is too long, or its
  // start with `keep_end`.
  std::wstring pad_or_cut(std::wstring text, std::size_t max_width, Align align = Align::kLeft,
                          bool keep_end = false) const;
  // Cuts the line to at most `max_width`.
  ScreenLine clip(ScreenLine line, std::size_t max_width) const;
  // Breaks at spaces where it can.
  std::vector<std::wstring> wrap(std::wstring_view text, std::size_t max_width) const;

 private:
  // How many characters from the start fit.
  std::size_t count_fitting(std::wstring_view text, std::size_t max_width) const;

  CharWidth char_width_;
};

}  // namespace perftally
