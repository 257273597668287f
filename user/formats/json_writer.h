// Writes one JSON document as a stream, since a result can have millions of rows. All of
// perftally's own JSON goes through this class, which places every comma, quote and line break:
//
//   json.object([&] {
//     json.member("schema", 1);
//     json.object_lines("rows", rows, [&](const Row& row) { json.member("tid", row.tid); });
//   });
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "formats/sink.h"

namespace perftally {

class JsonWriter {
 public:
  enum class Style {
    kLines,
    // JSON Lines: new_line() does nothing.
    kOneLine,
    // For a script element of an HTML page. It has no blanks. Text is made printable, and '<',
    // which could end the element, is escaped. An unsigned integer from 2^53 on becomes a string of
    // digits, since JavaScript would round it.
    kScript,
  };

  explicit JsonWriter(Sink sink, Style style = Style::kLines)
      : sink_(std::move(sink)), style_(style) {}

  // Writes nullptr, a bool, a number, an id such as Cpu, text, an optional (null if it is empty),
  // or a range of these. A double keeps all its digits, and is null if it is not finite.
  template <class Value>
  JsonWriter& value(const Value& item) {
    if constexpr (std::is_null_pointer_v<Value>)
      return verbatim("null");
    else if constexpr (std::is_same_v<Value, bool>)
      return verbatim(item ? "true" : "false");
    else if constexpr (std::is_enum_v<Value>)
      return value(static_cast<std::underlying_type_t<Value>>(item));
    else if constexpr (std::is_floating_point_v<Value>)
      return write_real(item);
    else if constexpr (std::is_signed_v<Value>)
      return verbatim(std::to_string(item));
    else if constexpr (std::is_unsigned_v<Value>)
      return write_unsigned(item);
    else if constexpr (std::is_convertible_v<Value, std::string_view>)
      return write_string(item);
    else
      return array([&] {
        for (const auto& element : item) value(element);
      });
  }
  template <class Value>
  JsonWriter& value(const std::optional<Value>& item) {
    return item ? value(*item) : value(nullptr);
  }
  // Writes a value that is valid JSON already.
  JsonWriter& verbatim(std::string_view json);

  // Starts a member. A value, an object or an array must follow. The name is not escaped.
  JsonWriter& key(std::string_view name);
  JsonWriter& member(std::string_view name, const auto& item) { return key(name).value(item); }
  JsonWriter& member_if(bool wanted, std::string_view name, const auto& item) {
    return wanted ? member(name, item) : *this;
  }
  // Writes nothing if the optional is empty.
  template <class Value>
  JsonWriter& member_if(std::string_view name, const std::optional<Value>& item) {
    return item ? member(name, *item) : *this;
  }
  // Writes `"name": true`, or nothing.
  JsonWriter& flag(std::string_view name, bool is_set) { return member_if(is_set, name, true); }

  // The outermost object or array ends with a line break. Only then has the sink received all text.
  JsonWriter& object(const auto& write_members) { return nest('{', write_members, '}'); }
  JsonWriter& array(const auto& write_elements) { return nest('[', write_elements, ']'); }

  // Makes the next member or element start a line, indented by its depth.
  JsonWriter& new_line() {
    breaks_line_ = style_ == Style::kLines;
    return *this;
  }

  // On a new line, writes a member whose array has an object for each element of the range, each on
  // a line of its own.
  JsonWriter& object_lines(std::string_view name, const auto& range, const auto& write_members) {
    return new_line().key(name).array([&] {
      for (const auto& element : range) new_line().object([&] { write_members(element); });
    });
  }

 private:
  JsonWriter& nest(char opening, const auto& write_content, char closing) {
    open(opening);
    write_content();
    return close(closing);
  }
  void open(char bracket);
  JsonWriter& close(char bracket);
  // Writes what separates the next item from the one before.
  void begin_item();
  void flush();
  JsonWriter& write_real(double number);
  JsonWriter& write_unsigned(std::uint64_t number);
  JsonWriter& write_string(std::string_view text);

  Sink sink_;
  Style style_;
  std::string buffer_;
  std::size_t depth_ = 0;
  bool needs_comma_ = false;
  bool breaks_line_ = false;
};

}  // namespace perftally
