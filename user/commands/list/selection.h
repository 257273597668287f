// Which events the words after `list` ask for.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "events/catalog/listing.h"

namespace perftally {

class Selection {
 public:
  // Each word is a category, a glob for a whole name, or a part of a name, in any letter case. An
  // event must fit one of the categories, if there are any, and one of the others.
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
