#include "session/vetting.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "events/memory.h"
#include "events/requested.h"
#include "host/cgroups.h"
#include "host/limits.h"
#include "session/sampling.h"

namespace perftally {
namespace {

std::string mode_letters(const Modifiers& modifiers) {
  std::string letters;
  for (const auto& [letter, is_set] : {std::pair{'u', modifiers.user},
                                       {'k', modifiers.kernel},
                                       {'h', modifiers.hypervisor},
                                       {'G', modifiers.guest},
                                       {'I', modifiers.non_idle}})
    if (is_set) letters += letter;
  return letters;
}

class Vetter {
 public:
  Vetter(const Request& request, const Messages& messages)
      : request_(request), messages_(messages), target_(planned_target(request)), trial_(target_) {}

  VettedPlan run() && {
    if (target_.cpus.empty())
      throw Error(fmt::format("{} lists no CPUs", request_.sysfs),
                  "mount sysfs there, or correct SYSFS_PATH");
    const bool may_use_percpu = request_.keys.need_task() || (!request_.needs_cheap_snapshots &&
                                                              request_.engine != EngineKind::kUser);
    if (!request_.sampling && may_use_percpu) trial_.prefer_cpus();
    std::vector<EventGroup> usable;
    for (const EventGroup& requested : requested_events(request_)) {
      EventGroup group{.leader_samples = requested.leader_samples};
      const auto number =
          requested.events.size() > 1 ? std::optional(result_.events.size()) : std::nullopt;
      for (Event event : requested.events) {
        trial_.set_leader(group.events.empty() ? nullptr : &group.events.front());
        if (admit(event, number)) group.events.push_back(std::move(event));
      }
      trial_.set_leader(nullptr);
      if (!group.events.empty()) add_group(std::move(group), usable);
    }
    report_gaps(usable.empty());

    result_.plan = make_plan(request_, usable);
    vet_sampling(result_.plan, trial_, messages_);
    place_columns();
    warn_of_idle_patterns();
    result_.tracepoints = trial_.take_tracepoints();
    return std::move(result_);
  }

 private:
  int attempt(Event& event, PmuPart& part, EventInfo& info) {
    const bool named_a_mode = event.modifiers.names_a_mode();
    const int code = trial_.attempt_leniently(event, part);
    if (named_a_mode != event.modifiers.names_a_mode()) {
      info.user_only = code == 0 && !event.is_clock();
      info.traits.fell_back = true;
    }
    return code;
  }

  // Keeps the parts that open. If none does, returns the reason.
  std::optional<Error> sift_parts(Event& event, EventInfo& info) {
    if (event.is_tool()) return std::nullopt;
    std::vector<PmuPart> kept;
    std::vector<std::string> lacking;
    std::optional<Error> error;
    for (PmuPart& part : event.parts) {
      const int code = attempt(event, part, info);
      if (code == 0) {
        kept.push_back(part);
        continue;
      }
      error = trial_.error_for(event, part, code);
      if (!means_unsupported(code)) throw Error(*error);
      lacking.push_back(part.pmu);
    }
    if (kept.empty()) return error;
    event.parts = std::move(kept);
    if (event.uncore && !lacking.empty())
      messages_.warn(fmt::format("{} leaves out {}, where it is not supported", event.name,
                                 join(lacking, ", ")));
    return std::nullopt;
  }

  // Records the event's status in the result, and returns whether the event goes into the plan.
  bool admit(Event& event, std::optional<std::size_t> group) {
    EventInfo info{.name = event.name,
                   .unit = event.unit,
                   .scale = event.scale,
                   .is_pinned = event.modifiers.pinned,
                   .is_level = event.snapshot,
                   .is_estimate = event.is_ibs(),
                   .traits = {.kind = event.kind,
                              .pmu = event.parts.front().pmu,
                              .group = group,
                              .inputs = event.inputs,
                              .is_clock = event.is_clock(),
                              .is_tool = event.is_tool(),
                              .is_uncore = event.uncore,
                              .is_optional = event.is_optional}};
    if (event.is_clock() && event.modifiers.user != event.modifiers.kernel)
      messages_.remark(fmt::format(
          "{} counts the time in every mode; a clock's modifier only filters its samples",
          event.name));

    if (event.is_tool() && event.tool != Tool::kDuration && target_.cgroups.any())
      throw Error(fmt::format("{} would be that of all tasks, not of the cgroups", event.name),
                  "use cpu-clock");
    if (event.is_ibs() && !request_.sampling)
      throw Error(fmt::format("{} only samples", event.name), "use `perftally record`");

    if (const auto error = sift_parts(event, info)) {
      unsupported_.emplace_back(*error, event.is_optional);
      // `record` includes its default hardware events only where the machine has them.
      if (request_.sampling && request_.events.empty()) return false;
    } else if (!request_.sampling && needs_pebs_to_count(event)) {
      // It would read 0, which would be wrong.
      info.status_if_unopened = Status::kNotCounted;
      messages_.warn(fmt::format("the PMU counts {} only while it samples; use `perftally record`",
                                 event.name));
    } else if (info.user_only && (event.is_kernel_only() || event.is_tracepoint())) {
      // In user mode alone it would read 0, which would be wrong.
      info.user_only = false;
      info.status_if_unopened = Status::kNotCounted;
      out_of_reach_.push_back(event.name);
    } else {
      std::vector<std::size_t>& admitted =
          event.is_tool() ? tool_events_ : (event.uncore ? uncore_events_ : task_events_);
      info.column = admitted.size();
      admitted.push_back(result_.events.size());
      fell_back_ |= info.user_only;
    }
    info.traits.modes = mode_letters(event.modifiers);
    info.traits.cpus = event.cpus_among(target_.cpus);
    result_.events.push_back(info);
    return info.column.has_value();
  }

  void add_group(EventGroup group, std::vector<EventGroup>& usable) {
    const Event* misfit = group.events.front().is_tool() ? nullptr : trial_.first_misfit(group);
    if (misfit == nullptr) return usable.push_back(std::move(group));
    if (!misfit->modifiers.weak)
      throw Error(fmt::format("{} cannot be in one group with the events before it", misfit->name),
                  "a group must fit one PMU at once: split it, or add :W to have it split");
    messages_.warn(fmt::format("the group of {} does not fit one PMU, so it was split",
                               group.events.front().name));
    for (Event& event : group.events) usable.push_back({.events = {std::move(event)}});
  }

  void place_columns() {
    const Plan& plan = result_.plan;
    for (std::size_t index = 0; index < task_events_.size(); ++index) {
      EventInfo& info = result_.events[task_events_[index]];
      const CpuList cpus = plan.cpus_of(plan.group_of(index));
      if (plan.stacks.is_wanted() && plan.is_charged_to_leader(index))
        info.charged_to = plan.events[plan.group_of(index).first].name;
      info.partial = cpus != plan.target.cpus;
      info.traits.cpus = cpus;
      if (cpus.empty())
        throw Error(fmt::format("no core type has all events of the group of {}", info.name),
                    "split the group");
      if (cpus != plan.events[index].cpus_among(plan.target.cpus) && request_.merge)
        messages_.warn(fmt::format("{} is counted only on CPUs {}, where its whole group is",
                                   info.name, format_cpu_list(cpus)));
      else if (info.partial && !plan.events[index].names_pmu && request_.merge)
        messages_.warn(
            fmt::format("{} is counted only on CPUs {}", info.name, format_cpu_list(cpus)));
      // An uncore PMU may be read through a CPU that -C excludes, and that CPU then has a row.
      info.partial |= plan.keys.mem ||
                      (!plan.uncore.empty() && !plan.target.is_tasks() && !plan.keys.need_task());
    }
    for (const std::size_t event : uncore_events_) {
      *result_.events[event].column += task_events_.size();
      result_.events[event].partial = true;
    }
    for (const std::size_t event : tool_events_) {
      *result_.events[event].column += task_events_.size() + uncore_events_.size();
      result_.events[event].partial = true;
    }
    const bool weighs = std::any_of(plan.events.begin(), plan.events.end(),
                                    [](const Event& event) { return event.weighed; });
    if (request_.wants_weights() && !weighs)
      messages_.warn(
          "no event here carries weights or memory levels; those come with samples of a "
          "hardware PMU, such as -e mem-loads");
  }

  void warn_of_idle_patterns() const {
    const auto mount = target_.cgroups.patterns.empty() ? std::nullopt : CgroupMount::find();
    const std::vector<CgroupPath> paths = mount ? mount->list() : std::vector<CgroupPath>();
    for (const std::string& pattern : target_.cgroups.patterns) {
      const CgroupMatcher matcher({.patterns = {pattern}});
      if (mount && std::none_of(paths.begin(), paths.end(),
                                [&](const CgroupPath& path) { return matcher.is_chosen(path); }))
        messages_.warn(fmt::format(
            "no cgroup matches '{}' yet; it is a basic regular expression, where 'or' is \\|",
            pattern));
    }
  }

  void report_gaps(bool nothing_left) const {
    const std::string remedy = perf_access_hint(PerfAccess::kKernelMode, perf_event_paranoid());
    const std::string kernel_events = join(out_of_reach_, ", ");
    if (nothing_left && request_.sampling && !out_of_reach_.empty())
      throw Error(
          fmt::format("cannot count {} without the privilege to count kernel mode", kernel_events),
          remedy);
    if (nothing_left && request_.sampling) throw Error(unsupported_.front().first);

    for (const auto& [error, is_optional] : unsupported_)
      is_optional ? messages_.explain(error.with_hint()) : messages_.remark(error.with_hint());
    if (fell_back_ || !out_of_reach_.empty())
      messages_.remark(
          fmt::format("counting user mode only (:u){}; to count the kernel too, {}",
                      kernel_events.empty() ? "" : ", which leaves out " + kernel_events, remedy));
  }

  const Request& request_;
  const Messages& messages_;
  Target target_;
  Trial trial_;
  VettedPlan result_;
  // For each event that goes into the plan, its index in `result_.events`.
  std::vector<std::size_t> task_events_;
  std::vector<std::size_t> uncore_events_;
  std::vector<std::size_t> tool_events_;
  // Each error is paired with whether its event is optional.
  std::vector<std::pair<Error, bool>> unsupported_;
  std::vector<std::string> out_of_reach_;
  bool fell_back_ = false;
};

}  // namespace

VettedPlan vet(const Request& request, const Messages& messages) {
  return Vetter(request, messages).run();
}

}  // namespace perftally
