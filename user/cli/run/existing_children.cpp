#include "cli/run/existing_children.h"

#include <fmt/core.h>
#include <unistd.h>

#include <set>

#include "base/files.h"
#include "base/strings.h"
#include "host/tasks.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxListedPids = 32;

// Returns the named processes and their live descendants, apart from perftally and its command.
// descendants_of() reads every process of the machine, which would slow down the start of each run.
// This reads only the target's `children` files. They can miss a child while others exit, which is
// acceptable for a warning.
std::set<Pid> with_descendants(const std::set<Pid>& named) {
  std::set<Pid> all = named;
  for (std::vector<Pid> parents(named.begin(), named.end()); !parents.empty();) {
    const Pid parent = parents.back();
    parents.pop_back();
    for (const Tid tid : threads_of(parent)) {
      const std::string list =
          read_text(fmt::format("/proc/{}/task/{}/children", raw(parent), raw(tid))).value_or("");
      for (const std::string_view word : split(list, " ")) {
        const Pid child{static_cast<int>(parse_unsigned(word).value_or(0))};
        const auto handle = raw(child) == getpid() ? std::nullopt : ProcessHandle::open(child);
        if (handle && !handle->ended() && all.insert(child).second) parents.push_back(child);
      }
    }
  }
  return all;
}

}  // namespace

void warn_of_existing_children(const Target& target, const Messages& messages) {
  if (target.kind != Target::Kind::kProcesses || !target.follow_children) return;
  std::set<Pid> named;
  for (const Tid task : target.tasks) named.insert(Pid{raw(task)});
  const std::set<Pid> all = with_descendants(named);
  if (all.size() == named.size()) return;

  std::vector<std::string> pids;
  pids.reserve(all.size());
  for (const Pid pid : all) pids.push_back(std::to_string(raw(pid)));
  messages.remark(
      fmt::format("-p leaves out existing children, and the target has {}; to count them too, {}",
                  grouped(all.size() - named.size()),
                  pids.size() <= kMaxListedPids
                      ? "use -p " + join(pids, ",")
                      : fmt::format("add -p \"$(pgrep -P {})\", or name the cgroup with -G",
                                    raw(*named.begin()))));
}

}  // namespace perftally
