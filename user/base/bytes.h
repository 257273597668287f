// Bounds-checked reading of untrusted bytes in either byte order. Every binary parser reads its
// fields through a Cursor.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace perftally {

using Bytes = std::span<const std::byte>;

// The input violates its format. The caller that knows the file and offset catches this and adds
// them to the message.
class Malformed : public Error {
 public:
  using Error::Error;
};

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class Value>
Bytes bytes_of(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes += as_text(bytes_of(value));
}

template <class Number>
Number byte_swap(Number number) {
  auto bytes = std::bit_cast<std::array<std::byte, sizeof number>>(number);
  std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<Number>(bytes);
}

class Cursor {
 public:
  // Set `swapped` if a machine of the other byte order wrote the bytes.
  explicit Cursor(Bytes bytes, bool swapped = false) : rest_(bytes), swapped_(swapped) {}

  std::size_t left() const { return rest_.size(); }
  bool swapped() const { return swapped_; }

  [[gnu::always_inline]] Bytes take_bytes(std::uint64_t size) {
    if (size > rest_.size()) throw_too_short();
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  // Reads a number or a strong id.
  template <class Number>
  [[gnu::always_inline]] Number take() {
    Number number{};
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return swapped_ ? byte_swap(number) : number;
  }

  // Reads as many numbers or ids as remain.
  template <class Number>
  std::vector<Number> take_all() {
    std::vector<Number> numbers(left() / sizeof(Number));
    for (Number& number : numbers) number = take<Number>();
    return numbers;
  }

  // Returns `count`. Throws Malformed unless that many items of `item_size` bytes remain.
  std::size_t checked_count(std::uint64_t count, std::size_t item_size) const {
    if (count > rest_.size() / item_size) throw_too_short();
    return count;
  }

  void skip_items(std::uint64_t count, std::size_t item_size) {
    take_bytes(checked_count(count, item_size) * item_size);
  }

  // Skips one 64-bit field for each bit that is set.
  void skip_fields(std::uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) take_bytes(sizeof(std::uint64_t));
  }

  // Takes `size` bytes, and returns their text up to the first NUL.
  std::string_view take_text(std::uint64_t size) {
    const std::string_view text = as_text(take_bytes(size));
    return text.substr(0, text.find('\0'));
  }

  // Reads a NUL-terminated string.
  std::string_view take_c_string() {
    return take_text(std::min(as_text(rest_).find('\0'), rest_.size()) + 1);
  }

 private:
  [[noreturn]] static void throw_too_short() { throw Malformed("it is too short for its fields"); }

  Bytes rest_;
  bool swapped_;
};

}  // namespace perftally
