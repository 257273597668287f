#include "model/cgroup.h"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace perftally {
namespace {

// A name may begin or end with a space, so this trims nothing.
std::vector<std::string_view> names_in(std::string_view path) {
  std::vector<std::string_view> names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    if (!name.empty() && name != ".") names.push_back(name);
    path.remove_prefix(std::min(name.size() + 1, path.size()));
  }
  return names;
}

CgroupPath path_of(const std::vector<std::string_view>& names) {
  std::string text;
  for (const std::string_view name : names) text.append("/").append(name);
  return CgroupPath(text.empty() ? "/" : text);
}

}  // namespace

CgroupPath::CgroupPath(std::string_view text) {
  if (!text.empty())
    shared_ = std::make_shared<const Shared>(
        Shared{std::string(text), std::hash<std::string_view>()(text)});
}

bool CgroupPath::contains(const CgroupPath& other) const {
  const std::string_view own = view() == "/" ? "" : view();
  if (!other.view().starts_with(own)) return false;
  const std::string rest = std::string(other.view().substr(own.size())) + "/";
  return rest.starts_with('/') && !rest.starts_with("/../");
}

struct CgroupMatcher::Pattern {
  explicit Pattern(const std::string& text) {
    const int code = regcomp(&compiled, text.c_str(), REG_NOSUB);
    if (code == 0) return;
    std::array<char, 128> reason{};
    regerror(code, &compiled, reason.data(), reason.size());
    throw Error(fmt::format("the cgroup pattern '{}' is invalid: {}", text, reason.data()),
                "write a basic regular expression, such as '^system.slice/[^/]*$'");
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled); }

  regex_t compiled{};
};

CgroupMatcher::CgroupMatcher(const CgroupSelection& selection)
    : paths_(selection.paths), merges_descendants_(selection.merges_descendants) {
  std::sort(paths_.begin(), paths_.end());
  for (const std::string& text : selection.patterns)
    patterns_.push_back(std::make_shared<const Pattern>(text));
}

bool CgroupMatcher::is_chosen(const CgroupPath& path) const {
  const std::string name(path.view().substr(path.view().size() > 1 ? 1 : 0));
  return std::binary_search(paths_.begin(), paths_.end(), path) ||
         std::ranges::any_of(patterns_, [&](const auto& pattern) {
           return regexec(&pattern->compiled, name.c_str(), 0, nullptr, 0) == 0;
         });
}

CgroupPath CgroupMatcher::row_of(const CgroupPath& path) const {
  if (!merges_descendants_) return path;
  std::vector<std::string_view> names = names_in(path.view());
  while (!names.empty() && !is_chosen(path_of(names))) names.pop_back();
  return path_of(names);
}

CgroupPath normalize_cgroup_path(std::string_view text) {
  std::vector<std::string_view> names;
  for (const std::string_view name : names_in(text)) {
    if (name == ".." && !names.empty() && names.back() != "..")
      names.pop_back();
    else
      names.push_back(name);
  }
  return path_of(names);
}

CgroupPath relative_to_namespace(const CgroupPath& root, const CgroupPath& path) {
  const std::vector<std::string_view> above = names_in(root.view());
  const std::vector<std::string_view> own = names_in(path.view());
  const auto [first_difference, rest] = std::ranges::mismatch(above, own);
  std::vector<std::string_view> names(static_cast<std::size_t>(above.end() - first_difference),
                                      "..");
  names.insert(names.end(), rest, own.end());
  return path_of(names);
}

}  // namespace perftally
