#include "formats/json_writer.h"

#include <cmath>

#include "formats/escape.h"

namespace perftally {

void JsonWriter::flush() {
  sink_(buffer_);
  buffer_.clear();
}

void JsonWriter::begin_item() {
  constexpr std::size_t kFlushBytes = 1U << 16U;
  if (buffer_.size() >= kFlushBytes) flush();
  if (needs_comma_) buffer_ += ',';
  if (std::exchange(breaks_line_, false))
    buffer_.append("\n").append(depth_, ' ');
  else if (needs_comma_ && style_ != Style::kScript)
    buffer_ += ' ';
}

JsonWriter& JsonWriter::verbatim(std::string_view json) {
  begin_item();
  buffer_ += json;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  begin_item();
  buffer_.append("\"").append(name).append(style_ == Style::kScript ? "\":" : "\": ");
  needs_comma_ = false;
  return *this;
}

void JsonWriter::open(char bracket) {
  begin_item();
  buffer_ += bracket;
  needs_comma_ = false;
  ++depth_;
}

JsonWriter& JsonWriter::close(char bracket) {
  buffer_ += bracket;
  needs_comma_ = --depth_ > 0;
  if (depth_ == 0) {
    buffer_ += '\n';
    flush();
  }
  return *this;
}

JsonWriter& JsonWriter::write_real(double number) {
  return std::isfinite(number) ? verbatim(json_real(number)) : value(nullptr);
}

JsonWriter& JsonWriter::write_unsigned(std::uint64_t number) {
  constexpr std::uint64_t kFirstInexact = std::uint64_t{1} << 53U;
  const std::string digits = std::to_string(number);
  return style_ == Style::kScript && number >= kFirstInexact ? value(digits) : verbatim(digits);
}

JsonWriter& JsonWriter::write_string(std::string_view text) {
  if (style_ != Style::kScript) return verbatim(json_string(text));
  std::string json;
  for (const char c : json_string(printable(text))) {
    if (c == '<')
      json += "\\u003c";
    else
      json += c;
  }
  return verbatim(json);
}

}  // namespace perftally
