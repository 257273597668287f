// JSON for the HTML flame graph. It is safe inside a script element, and JavaScript reads its
// counts without rounding.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace perftally {

// Returns a JSON string of printable text. It escapes '<', which could end the element.
std::string page_text(std::string_view text);

// Returns a number, or a string of digits if a double cannot hold it.
std::string page_count(std::uint64_t count);

class PageList {
 public:
  void add(std::string_view json);
  void add_text(std::string_view text) { add(page_text(text)); }
  void add_count(std::uint64_t count) { add(page_count(count)); }

  std::uint32_t size() const { return size_; }
  std::string json() const { return "[" + items_ + "]"; }

 private:
  std::string items_;
  std::uint32_t size_ = 0;
};

}  // namespace perftally
