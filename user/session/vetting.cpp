#include "session/vetting.h"

#include <fmt/core.h>

#include <cerrno>

#include "base/strings.h"
#include "host/limits.h"
#include "perf/attr.h"

namespace perftally {
namespace {

bool is_refusal(int code) {
  return code == EACCES || code == EPERM;
}

std::string with_hint(const Error& error) {
  return error.hint().empty() ? error.what() : fmt::format("{}; {}", error.what(), error.hint());
}

class Vetter {
 public:
  Vetter(const Request& request, const Messages& messages)
      : request_(request), messages_(messages), target_(planned_target(request)) {}

  VettedPlan run() && {
    std::vector<EventGroup> usable;
    for (const EventGroup& requested : requested_events(request_)) {
      EventGroup group{.leader_samples = requested.leader_samples};
      for (Event event : requested.events)
        if (admit(event)) group.events.push_back(std::move(event));
      if (!group.events.empty()) add_group(std::move(group), usable);
    }
    report_gaps(usable.empty());

    result_.plan = make_plan(request_, usable);
    for (Event& event : result_.plan.events)
      if (event.rate) vet_sampling(event);
    return std::move(result_);
  }

 private:
  // A task's events are tried on ourselves: whether the target may be counted shows later.
  Tid tid() const { return target_.is_tasks() ? kCallingThread : kAnyTask; }

  Cpu cpu_for(const Event& event) const {
    if (target_.is_tasks()) return kAnyCpu;
    const CpuList cpus = event.cpumask ? intersect(target_.cpus, *event.cpumask) : target_.cpus;
    if (cpus.empty())
      throw Error(fmt::format("{} counts on none of these CPUs", event.name),
                  "its CPUs are " + format_cpu_list(event.cpumask.value_or(CpuList())));
    return cpus.front();
  }

  // Returns 0 or errno.
  int attempt(const Event& event, const OpenMode& mode = {}) {
    Fd fd = try_open(make_attr(event, mode, true), tid(), cpu_for(event));
    if (!fd) return errno;
    if (event.is_tracepoint()) result_.tracepoints.push_back(std::move(fd));
    return 0;
  }

  Error error_for(const Event& event, int code) const {
    return open_error(event, make_attr(event, {}, true), tid(), cpu_for(event), code);
  }

  // Notes what becomes of the event, and returns whether it goes into the plan.
  bool admit(Event& event) {
    EventInfo info{.name = event.name, .unit = event.unit, .scale = event.scale};
    if (event.is_clock() && event.modifiers.user != event.modifiers.kernel)
      messages_.warn(fmt::format(
          "{} counts the time in every mode; a clock's modifier only filters its samples",
          event.name));

    int code = attempt(event);
    if (is_refusal(code) && target_.is_tasks() && !event.modifiers.names_a_mode()) {
      event.modifiers.user = true;
      code = attempt(event);
      info.user_only = code == 0 && !event.is_clock();
    }
    if (code != 0 && !means_unsupported(code)) throw error_for(event, code);

    if (code != 0) {
      unsupported_.push_back(error_for(event, code));
      // `record` adds hardware events to its default ones only where there are some.
      if (request_.sampling && request_.events.empty()) return false;
    } else if (info.user_only && (event.is_kernel_only() || event.is_tracepoint())) {
      // It would read 0, which is not what happened.
      info.user_only = false;
      info.status_if_unopened = Status::kNotCounted;
      out_of_reach_.push_back(event.name);
    } else {
      info.column = columns_++;
      fell_back_ |= info.user_only;
    }
    result_.events.push_back(info);
    return info.column.has_value();
  }

  void add_group(EventGroup group, std::vector<EventGroup>& usable) {
    const Event* misfit = first_misfit(group);
    if (misfit == nullptr) return usable.push_back(std::move(group));
    if (!misfit->modifiers.weak)
      throw Error(fmt::format("{} cannot be in one group with the events before it", misfit->name),
                  "a group must fit one PMU at once: split it, or add :W to have it split");
    messages_.warn(fmt::format("the group of {} does not fit one PMU, so its events count apart",
                               group.events.front().name));
    for (Event& event : group.events) usable.push_back({.events = {std::move(event)}});
  }

  const Event* first_misfit(const EventGroup& group) const {
    if (group.events.size() == 1) return nullptr;
    std::vector<Fd> open;
    for (const Event& event : group.events) {
      const int leader = open.empty() ? -1 : open.front().get();
      const Cpu cpu = cpu_for(group.events.front());
      open.push_back(try_open(make_attr(event, {}, open.empty()), tid(), cpu, leader));
      // The engine needs more descriptors still, and will say how many.
      if (!open.back()) return errno == EMFILE ? nullptr : &event;
    }
    return nullptr;
  }

  void report_gaps(bool nothing_left) const {
    const std::string remedy = perf_access_hint(PerfAccess::kKernelMode, perf_event_paranoid());
    const std::string kernel_events = join(out_of_reach_, ", ");
    if (nothing_left && !out_of_reach_.empty())
      throw Error(
          fmt::format("cannot count {} without the right to see kernel mode", kernel_events),
          remedy);
    if (nothing_left && request_.sampling) throw Error(unsupported_.front());

    for (const Error& error : unsupported_)
      (request_.events.empty() ? messages_.explain : messages_.warn)(with_hint(error));
    if (fell_back_ || !out_of_reach_.empty())
      messages_.warn(fmt::format("counting user mode only (:u){}; to count the kernel too, {}",
                                 kernel_events.empty() ? "" : ", which leaves out " + kernel_events,
                                 remedy));
  }

  void vet_sampling(Event& event) {
    SampleRate& rate = *event.rate;
    const auto most = max_sample_rate();
    if (rate.kind == SampleRate::Kind::kFrequency && most && rate.value > *most) {
      messages_.warn(fmt::format(
          "sampling {} at {} Hz, not {}: kernel.perf_event_max_sample_rate allows no more",
          event.name, *most, rate.value));
      rate.value = *most;
    }

    Modifiers& modifiers = event.modifiers;
    if (modifiers.most_precise) modifiers.precise = 3;
    int code = attempt(event, {.sample = true});
    while (code != 0 && modifiers.most_precise && modifiers.precise > 0) {
      --modifiers.precise;
      code = attempt(event, {.sample = true});
    }
    if (code == 0) return;
    if (!means_unsupported(code)) throw error_for(event, code);
    if (modifiers.precise > 0)
      throw Error(fmt::format("this PMU cannot sample {} so precisely", event.name),
                  "use fewer p, or :P for the most that it can");
    messages_.warn(fmt::format("{} is counted but not sampled: its PMU refuses ({})", event.name,
                               describe_errno(code)));
    event.rate.reset();
  }

  const Request& request_;
  const Messages& messages_;
  Target target_;
  VettedPlan result_;
  std::size_t columns_ = 0;
  std::vector<Error> unsupported_;
  std::vector<std::string> out_of_reach_;
  bool fell_back_ = false;
};

}  // namespace

VettedPlan vet(const Request& request, const Messages& messages) {
  return Vetter(request, messages).run();
}

}  // namespace perftally
