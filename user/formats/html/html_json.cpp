#include "formats/html/html_json.h"

#include "formats/escape.h"

namespace perftally {

std::string page_text(std::string_view text) {
  std::string json;
  for (const char c : json_string(printable(text))) {
    if (c == '<')
      json += "\\u003c";
    else
      json += c;
  }
  return json;
}

std::string page_count(std::uint64_t count) {
  constexpr std::uint64_t kFirstInexact = std::uint64_t{1} << 53U;
  const std::string digits = std::to_string(count);
  return count < kFirstInexact ? digits : '"' + digits + '"';
}

void PageList::add(std::string_view json) {
  if (size_++ > 0) items_ += ',';
  items_ += json;
}

}  // namespace perftally
