#include "base/strings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace perftally {
namespace {

// Counts the insertions, deletions, substitutions and adjacent swaps that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

bool equals_ignore_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && lower(a) == lower(b);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const std::string_view piece = trim(text.substr(0, end)); !piece.empty())
      pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += separator;
    text += words[i];
  }
  return text;
}

std::string to_hex(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) text += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
  return text;
}

std::optional<std::uint64_t> parse_digits(std::string_view text, int base) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  text = trim(text);
  if (equals_ignore_case(text.substr(0, 2), "0x")) return parse_digits(text.substr(2), 16);
  return parse_digits(text, 10);
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view prefix) {
  return text.starts_with(prefix) ? parse_digits(text.substr(prefix.size()), 10) : std::nullopt;
}

std::string suggest(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t kMaxSuggestions = 3;
  constexpr std::size_t kMinSubstringLength = 4;
  const std::string typed = lower(word);
  const std::size_t max_distance = std::clamp<std::size_t>(typed.size() / 3, 1, 3);

  std::set<std::pair<std::size_t, std::string>> near;
  for (const std::string& candidate : candidates) {
    const std::string name = lower(candidate);
    if (typed.size() > name.size() + max_distance) continue;
    const std::size_t distance = edit_distance(typed, name);
    const bool part = typed.size() >= kMinSubstringLength && name.find(typed) != std::string::npos;
    if (distance <= max_distance || part) near.emplace(distance, candidate);
  }

  std::vector<std::string> names;
  for (const auto& [distance, name] : near)
    if (names.size() < kMaxSuggestions) names.push_back(name);
  if (names.empty()) return {};
  const std::string last = names.back();
  names.pop_back();
  return fmt::format("did you mean {}{}{}?", join(names, ", "), names.empty() ? "" : " or ", last);
}

std::string grouped(std::string digits) {
  for (std::size_t end = std::min(digits.find('.'), digits.size()); end > 3; end -= 3)
    digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_seconds(std::uint64_t ns) {
  return fmt::format("{:.3f} s", static_cast<double>(ns) / 1e9);
}

std::string count_of(std::uint64_t count, std::string_view singular, std::string_view plural) {
  const std::string number = grouped(count);
  if (count == 1) return fmt::format("{} {}", number, singular);
  if (plural.empty()) return fmt::format("{} {}s", number, singular);
  return fmt::format("{} {}", number, plural);
}

}  // namespace perftally
