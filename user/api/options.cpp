// Implements the public Options. They only store their arguments; request.cpp validates them.
#include "api/state.h"

namespace perftally::v1 {
namespace {

using detail::Settings;

Options options_of(Settings settings) {
  return detail::Access::make<Options>(std::make_shared<const Settings>(std::move(settings)));
}

}  // namespace

Options Options::this_process() {
  return options_of({.target_kind = Settings::TargetKind::kThisProcess});
}

Options Options::processes(const std::vector<int>& pids) {
  return options_of({.target_kind = Settings::TargetKind::kProcesses, .pids = pids});
}

Options Options::machine() {
  return options_of({.target_kind = Settings::TargetKind::kMachine});
}

Options Options::cgroups(std::string_view paths) {
  return options_of({.target_kind = Settings::TargetKind::kCgroups, .cgroups = std::string(paths)});
}

Options Options::events(std::string_view list) const {
  Settings settings = *state_;
  settings.events.emplace_back(list);
  return options_of(std::move(settings));
}

Options Options::by(std::string_view keys) const {
  Settings settings = *state_;
  settings.keys.emplace_back(keys);
  return options_of(std::move(settings));
}

Options Options::engine(std::string_view name) const {
  Settings settings = *state_;
  settings.engine = name;
  return options_of(std::move(settings));
}

Options Options::max_threads(std::size_t threads) const {
  Settings settings = *state_;
  settings.max_threads = threads;
  return options_of(std::move(settings));
}

}  // namespace perftally::v1
