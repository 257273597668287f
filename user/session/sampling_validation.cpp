#include "session/sampling_validation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <functional>

#include "base/clock.h"
#include "base/strings.h"
#include "engine/probes.h"
#include "events/memory_events.h"
#include "host/limits.h"
#include "host/pmu.h"

namespace perftally {
namespace {

// Visits the sampled events, and gives the probe the group leader of each.
void for_each_sampler(Plan& plan, EventProbe& probe, const std::function<void(Event&)>& visit) {
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const std::size_t first = plan.group_of(index).first;
    probe.set_leader(index == first ? nullptr : &plan.events[first]);
    if (plan.events[index].rate) visit(plan.events[index]);
  }
  probe.set_leader(nullptr);
}

// On AMD the kernel forwards a precise event to IBS, which cannot exclude guests, while PEBS must.
int try_sampling(Event& event, EventProbe& probe) {
  const int code = probe.try_event(event, {.sample = true});
  const Modifiers& modifiers = event.modifiers;
  if (code != EINVAL || modifiers.precise == 0 || modifiers.guest || modifiers.host) return code;

  Event host_and_guest = event;
  host_and_guest.modifiers.guest = host_and_guest.modifiers.host = true;
  if (probe.try_event(host_and_guest, {.sample = true}) != 0) return code;
  event.modifiers = host_and_guest.modifiers;
  return 0;
}

void cap_frequency(Event& event, const Messages& messages) {
  SampleRate& rate = *event.rate;
  const auto max_rate = max_sample_rate();
  if (rate.kind != SampleRate::Kind::kFrequency || !max_rate || rate.value <= *max_rate) return;
  messages.warn(
      fmt::format("sampling {} at {} Hz, not {}: kernel.perf_event_max_sample_rate allows no more",
                  event.name, *max_rate, rate.value));
  rate.value = *max_rate;
}

// The kernel would raise a shorter period for its timer but not in the samples, which would then
// understate the time.
void raise_clock_period(Event& event, const Messages& messages) {
  if (!event.is_clock() || event.samples_per_second() <= kNsPerSecond / kMinClockPeriodNs) return;
  messages.warn(fmt::format("sampling {} every {} ns: the kernel's timer is no faster", event.name,
                            grouped(kMinClockPeriodNs)));
  event.rate = {SampleRate::Kind::kPeriod, kMinClockPeriodNs};
}

void choose_precision(Event& event, EventProbe& probe, const Messages& messages) {
  Modifiers& modifiers = event.modifiers;
  if (modifiers.max_precise) modifiers.precise = kMaxPreciseIp;
  // Without PEBS, a load has neither a latency nor a data source.
  const unsigned min_precision = event.memory == Memory::kPrecise ? 1 : 0;
  int code = try_sampling(event, probe);
  while (code != 0 && modifiers.max_precise && modifiers.precise > min_precision) {
    --modifiers.precise;
    code = try_sampling(event, probe);
  }
  if (code == 0) return;
  if (!is_unsupported_errno(code)) throw probe.error_for(event, event.parts.front(), code);
  if (min_precision > 0 && modifiers.precise == min_precision)
    throw Error(fmt::format("{} needs precise sampling, which this PMU refuses", event.name),
                "a virtual machine has it only if its host passes PEBS through");
  if (modifiers.precise > 0)
    throw Error(fmt::format("this PMU cannot sample {} so precisely", event.name),
                "use fewer p, or :P for the most that it can");
  messages.warn(fmt::format("{} is counted but not sampled: its PMU refuses ({})", event.name,
                            describe_errno(code)));
  event.rate.reset();
  event.keeps_weights = false;
}

// The whole run uses one weight layout. PERF_SAMPLE_WEIGHT_STRUCT, the newer one, is tried first.
void choose_weight_layout(Plan& plan, EventProbe& probe, const Messages& messages) {
  for_each_sampler(plan, probe, [&](const Event& event) {
    if (!event.keeps_weights) return;
    const auto try_event = [&] {
      return probe.try_event(event, {.sample = true, .sample_type = sample_fields(plan)});
    };
    int code = try_event();
    if (is_unsupported_errno(code) && plan.weight_layout == PT_WEIGHT_STRUCT) {
      plan.weight_layout = PT_PLAIN_WEIGHT;
      code = try_event();
      if (code == 0)
        messages.warn(
            "the kernel refuses PERF_SAMPLE_WEIGHT_STRUCT, so samples carry plain "
            "PERF_SAMPLE_WEIGHT, without ins_lat and var3");
    }
    if (code != 0) throw probe.error_for(event, event.parts.front(), code);
  });
}

// AMD's core PMU has no precise mode. The kernel forwards such an event to IBS, whose count is only
// a sum of periods. A copy that does not sample stays on the core PMU.
bool is_forwarded_to_ibs(const Event& event, const Plan& plan) {
  if (!event.rate || event.modifiers.precise == 0 || event.is_ibs()) return false;
  return loads_by_ibs(Pmu::all(plan.sysfs)).has_value();
}

// Decides which groups need a second, counting-only copy for an exact total: those whose rate may
// pass a quarter of kernel.perf_event_max_sample_rate, if the PMU has counters for both.
void plan_counting_copies(Plan& plan) {
  const std::uint64_t max_rate = max_sample_rate().value_or(0);
  for (PlannedGroup& group : plan.groups) {
    const bool may_throttle =
        plan.has_any(group, [&](const Event& event) { return may_be_throttled(event, max_rate); });
    const bool samples =
        plan.has_any(group, [](const Event& event) { return event.rate.has_value(); });
    if (plan.may_multiplex(group))
      group.counting_copy_fits = samples &&
                                 !plan.has_any(group, &Event::counts_only_when_sampled) &&
                                 percpu_counters_fit(plan);
    group.needs_counting_copy =
        (may_throttle && group.counting_copy_fits) ||
        plan.has_any(group, [&](const Event& event) { return is_forwarded_to_ibs(event, plan); });
  }
}

// The kernel adjusts a frequency's period in the timer tick, so it keeps the tick running on every
// CPU. Clock events are exempt, because the kernel converts their frequency to a period at once.
void warn_if_tick_restarts(const Plan& plan, const Messages& messages) {
  if (plan.target.skipped_cpus.empty()) return;
  const CpuList tickless = intersect(tickless_cpus(plan.sysfs), plan.target.skipped_cpus);
  const auto event = std::ranges::find_if(plan.events, [](const Event& one) {
    return one.rate && one.rate->kind == SampleRate::Kind::kFrequency && !one.is_clock();
  });
  if (!tickless.empty() && event != plan.events.end())
    messages.warn(fmt::format(
        "sampling {} at a frequency restarts the tick of the nohz_full CPUs {}; give it a period",
        event->name, format_cpu_list(tickless)));
}

}  // namespace

// The kernel applies its limit to each tick, so timers that bunch up can reach it at a much lower
// average rate.
bool may_be_throttled(const Event& event, std::uint64_t max_rate) {
  return !event.is_counted_by_kernel() && event.samples_per_second() > max_rate / 4;
}

void validate_sampling(Plan& plan, EventProbe& probe, const Messages& messages) {
  for_each_sampler(plan, probe, [&](Event& event) {
    cap_frequency(event, messages);
    raise_clock_period(event, messages);
    choose_precision(event, probe, messages);
  });
  choose_weight_layout(plan, probe, messages);
  plan_counting_copies(plan);
  warn_if_tick_restarts(plan, messages);
}

}  // namespace perftally
