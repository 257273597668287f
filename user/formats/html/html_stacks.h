// Converts a profile's locations and stacks to the tables of the HTML flame graph. Entries that
// would look the same there are merged.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "formats/html/html_json.h"
#include "model/profile/profile.h"

namespace perftally {

class PageStacks {
 public:
  explicit PageStacks(const Profile& profile);

  // Adds the stack to the tables, and returns the index of its innermost node.
  std::uint32_t node_of(StackId stack);

  // The members `modules`, `functions`, `frames` and `nodes` of the page's data.
  std::string json_members() const;

 private:
  std::uint32_t module_of(ModuleId id);
  std::uint32_t function_of(FunctionId id);
  const std::vector<std::uint32_t>& frames_of(LocationId id);

  const Profile& profile_;
  // Its "locations" are indexes into `frames_`.
  StackTree nodes_;
  // Indexed by the profile's stack and location ids. Empty for those not added yet.
  std::vector<StackId> node_of_;
  std::vector<std::vector<std::uint32_t>> frames_of_;

  std::map<std::tuple<Module::Kind, std::string_view, std::string_view>, std::uint32_t> module_ids_;
  std::map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> function_ids_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> frame_ids_;
  PageList modules_;
  PageList functions_;
  PageList frames_;
};

}  // namespace perftally
