#include "commands/list/event_list_probe.h"

#include <algorithm>

#include "base/strings.h"
#include "events/parse/resolve.h"
#include "host/limits.h"
#include "metrics/metric_list.h"

namespace perftally {
namespace {

using Opens = Availability::Status;

// Returns the message and hint, without the quoted text that error_at() adds.
std::string as_reason(const Error& error) {
  const std::string message = error.what();
  return Error(message.substr(0, message.find('\n')), error.hint()).with_hint();
}

Availability worse(const Availability& a, const Availability& b) {
  return b.status < a.status ? b : a;
}

Availability without_kernel_mode(const Event& event) {
  const std::string fix = perf_access_hint(PerfAccess::kKernelMode, perf_event_paranoid());
  if (event.is_clock()) return {Opens::kYes};
  if (event.is_kernel_only() || event.is_tracepoint())
    return {Opens::kNo, "it happens in kernel mode, which you may not count; " + fix};
  return {Opens::kUserMode, "to count the kernel too, " + fix};
}

}  // namespace

EventListProbe::EventListProbe(EventSources& sources)
    : sources_(sources),
      is_this_machine_(is_own_sysfs(sources.sysfs())),
      probe_({.kind = Target::Kind::kCommand, .cpus = online_cpus(sources.sysfs())}) {}

// This follows `stat`: it is enough if one part opens, and a refused event is retried in user mode.
Availability EventListProbe::probe_event(Event event) {
  if (!is_this_machine_) return {Opens::kNotTried, "SYSFS_PATH describes another machine"};
  if (event.is_tool()) return {Opens::kYes};
  event.name = "it";
  Availability failure{Opens::kNo, "its PMU has no CPU that is online"};
  for (PmuPart& part : event.parts) {
    if (part.cpus && part.cpus->empty()) continue;
    const int code = probe_.probe_with_fallbacks(event, part);
    if (code == 0)
      return event.modifiers.user ? without_kernel_mode(event) : Availability{Opens::kYes};
    failure.reason = as_reason(probe_.error_for(event, part, code));
    if (!is_unsupported_errno(code)) break;
  }
  return failure;
}

Availability EventListProbe::probe_name(const std::string& name) {
  Availability all{Opens::kYes};
  for (const EventGroup& group : resolve_events(name, sources_))
    for (const Event& event : group.events) all = worse(all, probe_event(event));
  return all;
}

// Closing a tracepoint waits for an RCU grace period, so only the first one is opened. That is
// enough, because the kernel can count every tracepoint that has an id, and requires the same
// privileges for all but ftrace:function.
bool EventListProbe::fill_in_tracepoint(ListedEvent& listed) {
  const Tracefs& tracefs = sources_.tracefs();
  listed.pmu = "tracepoint";
  if (!tracefs.id(listed.name)) return false;
  const std::vector<std::string> fields = tracefs.fields(listed.name);
  listed.description = fields.empty() ? "No fields" : "Fields: " + join(fields, ", ");
  if (listed.name == "ftrace:function") {
    listed.availability = {Opens::kNotTried, "opening it would patch every function of the kernel"};
    return true;
  }
  if (!tracepoint_availability_) tracepoint_availability_ = probe_name(listed.name);
  listed.availability = *tracepoint_availability_;
  return true;
}

Availability EventListProbe::probe_formula(const Formula& formula) {
  Availability all{Opens::kYes};
  for (const Formula::Input& input : formula.inputs) {
    if (input.name == kSecondsInput) continue;
    ListedEvent part{.name = input.name};
    if (std::ranges::count(builtin_metrics(), input.name, &MetricDefinition::name) > 0)
      fill_in_metric(part);
    else
      part.availability = probe_name(input.name);
    all = worse(all, part.availability);
  }
  return all;
}

// As with -M, the first definition whose events all exist on this machine is used.
void EventListProbe::fill_in_metric(ListedEvent& listed) {
  std::optional<Error> first_error;
  for (const MetricDefinition& metric : builtin_metrics()) {
    if (metric.name != listed.name) continue;
    try {
      listed.availability = probe_formula(metric.formula);
      listed.formula = metric.text;
      return;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  listed.availability = {Opens::kNo, as_reason(first_error.value())};
}

bool EventListProbe::fill_in(ListedEvent& listed) {
  try {
    if (listed.category == Category::kTracepoint) return fill_in_tracepoint(listed);
    if (listed.category == Category::kMetric) {
      fill_in_metric(listed);
      return true;
    }
    const Event event = resolve_events(listed.name, sources_).front().events.front();
    listed.pmu = pmu_family(event.parts.front().pmu);
    listed.unit = event.unit;
    listed.availability = probe_event(event);
  } catch (const Error& error) {
    if (listed.category == Category::kVendor) return false;
    listed.availability = {Opens::kNo, as_reason(error)};
  }
  return true;
}

}  // namespace perftally
