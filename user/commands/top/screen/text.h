// Styled lines for a terminal, and the fitting of any text into a number of its columns.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/table/grid.h"

namespace perftally {

enum class Ink { kPlain, kFaint, kStrong, kHeading, kChosen, kAccent, kWarning };

struct InkedText {
  std::wstring text;
  Ink ink = Ink::kPlain;
};

using ScreenLine = std::vector<InkedText>;

struct ScreenSize {
  std::size_t width = 0;
  std::size_t height = 0;
};

class Typesetter {
 public:
  // As wcwidth(): the columns of a character, or -1 if the terminal cannot show it.
  using Measure = std::function<int(wchar_t)>;

  explicit Typesetter(Measure measure) : measure_(std::move(measure)) {}

  // Takes any bytes. Whatever would not fill a column or two of its own becomes an escape.
  std::wstring set(std::string_view text) const;
  // The first, if the terminal has it.
  wchar_t symbol(wchar_t wanted, wchar_t ascii) const;

  std::size_t width(std::wstring_view text) const;
  std::size_t width(const ScreenLine& line) const;

  // Exactly that wide. A mark stands for what is cut: the end, or with `keep_end` the start.
  std::wstring fit(std::wstring text, std::size_t room, Align align = Align::kLeft,
                   bool keep_end = false) const;
  // No wider than that.
  ScreenLine clip(ScreenLine line, std::size_t room) const;
  // Breaks at spaces where it can.
  std::vector<std::wstring> wrap(std::wstring_view text, std::size_t room) const;

 private:
  // How many characters from the start fit.
  std::size_t fitting(std::wstring_view text, std::size_t room) const;

  Measure measure_;
};

}  // namespace perftally
