// Matches events against the patterns and categories that follow `list`.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "events/catalog/catalog.h"

namespace perftally {

class Selection {
 public:
  // Each word is a category, a glob for a whole name, or a substring of a name, ignoring case. An
  // event must be in one of the categories, if any are given, and match one of the patterns, if any
  // are given.
  explicit Selection(const std::vector<std::string>& words);

  bool wants(Category category) const { return categories_.empty() || names(category); }
  bool names(Category category) const { return categories_.contains(category); }
  bool wants(const ListedEvent& event) const;
  const std::vector<std::string>& patterns() const { return patterns_; }

 private:
  std::set<Category> categories_;
  std::vector<std::string> patterns_;
};

}  // namespace perftally
