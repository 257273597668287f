#include "session/sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <functional>

#include "base/clock.h"
#include "base/strings.h"
#include "engine/probes.h"
#include "host/limits.h"
#include "host/pmu.h"

namespace perftally {
namespace {

// Visits the sampled events, and gives the probe the group leader of each.
void for_each_sampler(Plan& plan, Trial& trial, const std::function<void(Event&)>& visit) {
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const std::size_t first = plan.group_of(index).first;
    trial.set_leader(index == first ? nullptr : &plan.events[first]);
    if (plan.events[index].rate) visit(plan.events[index]);
  }
  trial.set_leader(nullptr);
}

// On AMD the kernel forwards a precise event to IBS, which cannot exclude guests, while PEBS must.
int attempt_sampling(Event& event, Trial& trial) {
  const int code = trial.attempt(event, {.sample = true});
  const Modifiers& modifiers = event.modifiers;
  if (code != EINVAL || modifiers.precise == 0 || modifiers.guest || modifiers.host) return code;

  Event everywhere = event;
  everywhere.modifiers.guest = everywhere.modifiers.host = true;
  if (trial.attempt(everywhere, {.sample = true}) != 0) return code;
  event.modifiers = everywhere.modifiers;
  return 0;
}

void cap_frequency(Event& event, const Messages& messages) {
  SampleRate& rate = *event.rate;
  const auto most = max_sample_rate();
  if (rate.kind != SampleRate::Kind::kFrequency || !most || rate.value <= *most) return;
  messages.warn(
      fmt::format("sampling {} at {} Hz, not {}: kernel.perf_event_max_sample_rate allows no more",
                  event.name, *most, rate.value));
  rate.value = *most;
}

// The kernel would raise a shorter period for its timer but not in the samples, which would then
// understate the time.
void raise_clock_period(Event& event, const Messages& messages) {
  if (!event.is_clock() || event.samples_per_second() <= kNsPerSecond / kShortestClockPeriodNs)
    return;
  messages.warn(fmt::format("sampling {} every {} ns: the kernel's timer is no faster", event.name,
                            grouped(kShortestClockPeriodNs)));
  event.rate = {SampleRate::Kind::kPeriod, kShortestClockPeriodNs};
}

void settle_precision(Event& event, Trial& trial, const Messages& messages) {
  Modifiers& modifiers = event.modifiers;
  if (modifiers.most_precise) modifiers.precise = kMostPrecise;
  // Without PEBS, a load has neither a latency nor a data source.
  const unsigned least = event.memory == Memory::kPrecise ? 1 : 0;
  int code = attempt_sampling(event, trial);
  while (code != 0 && modifiers.most_precise && modifiers.precise > least) {
    --modifiers.precise;
    code = attempt_sampling(event, trial);
  }
  if (code == 0) return;
  if (!means_unsupported(code)) throw trial.error_for(event, event.parts.front(), code);
  if (least > 0 && modifiers.precise == least)
    throw Error(fmt::format("{} needs precise sampling, which this PMU refuses", event.name),
                "a virtual machine has it only if its host passes PEBS through");
  if (modifiers.precise > 0)
    throw Error(fmt::format("this PMU cannot sample {} so precisely", event.name),
                "use fewer p, or :P for the most that it can");
  messages.warn(fmt::format("{} is counted but not sampled: its PMU refuses ({})", event.name,
                            describe_errno(code)));
  event.rate.reset();
  event.weighed = false;
}

// The whole run uses one weight layout. PERF_SAMPLE_WEIGHT_STRUCT, the newer one, is tried first.
void settle_weights(Plan& plan, Trial& trial, const Messages& messages) {
  for_each_sampler(plan, trial, [&](const Event& event) {
    if (!event.weighed) return;
    const auto attempt = [&] {
      return trial.attempt(event, {.sample = true, .sample_type = sample_fields(plan)});
    };
    int code = attempt();
    if (means_unsupported(code) && plan.weight_layout == PT_WEIGHT_STRUCT) {
      plan.weight_layout = PT_PLAIN_WEIGHT;
      code = attempt();
      if (code == 0)
        messages.warn(
            "the kernel refuses PERF_SAMPLE_WEIGHT_STRUCT, so samples carry plain "
            "PERF_SAMPLE_WEIGHT, without ins_lat and var3");
    }
    if (code != 0) throw trial.error_for(event, event.parts.front(), code);
  });
}

// AMD's core PMU has no precise mode. The kernel forwards such an event to IBS, whose count is only
// a sum of periods. A copy that does not sample stays on the core PMU.
bool is_forwarded_to_ibs(const Event& event, const Plan& plan) {
  if (!event.rate || event.modifiers.precise == 0 || event.is_ibs()) return false;
  const std::vector<Pmu> pmus = Pmu::all(plan.sysfs);
  return std::any_of(pmus.begin(), pmus.end(),
                     [](const Pmu& pmu) { return pmu.name() == "ibs_op"; });
}

// Decides which groups need a second, counting-only copy for an exact total.
void guard_totals(Plan& plan) {
  const std::uint64_t most = max_sample_rate().value_or(0);
  for (PlannedGroup& group : plan.groups) {
    const bool invites =
        plan.has_any(group, [&](const Event& event) { return invites_throttling(event, most); });
    const bool samples =
        plan.has_any(group, [](const Event& event) { return event.rate.has_value(); });
    if (plan.may_multiplex(group))
      group.has_room =
          samples && !plan.has_any(group, &Event::counts_only_when_sampled) && twins_fit(plan);
    group.counts_apart =
        (invites && group.has_room) ||
        plan.has_any(group, [&](const Event& event) { return is_forwarded_to_ibs(event, plan); });
  }
}

// The kernel adjusts a frequency's period in the timer tick, so it keeps the tick running on every
// CPU. Clock events are exempt, because the kernel converts their frequency to a period at once.
void warn_of_ticks(const Plan& plan, const Messages& messages) {
  if (plan.target.spared_cpus.empty()) return;
  const CpuList tickless = intersect(tickless_cpus(plan.sysfs), plan.target.spared_cpus);
  const auto event = std::find_if(plan.events.begin(), plan.events.end(), [](const Event& one) {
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
bool invites_throttling(const Event& event, std::uint64_t most) {
  return !event.is_counted_by_kernel() && event.samples_per_second() > most / 4;
}

void vet_sampling(Plan& plan, Trial& trial, const Messages& messages) {
  for_each_sampler(plan, trial, [&](Event& event) {
    cap_frequency(event, messages);
    raise_clock_period(event, messages);
    settle_precision(event, trial, messages);
  });
  settle_weights(plan, trial, messages);
  guard_totals(plan);
  warn_of_ticks(plan, messages);
}

}  // namespace perftally
