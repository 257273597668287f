#include "commands/list/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "events/parse/resolve.h"
#include "host/limits.h"
#include "metrics/metric_list.h"

namespace perftally {
namespace {

using Opens = Openness::Status;

// Returns the message and hint, without the quoted text that error_at() adds.
std::string as_reason(const Error& error) {
  const std::string_view message = error.what();
  return fmt::format("{}{}{}", message.substr(0, message.find('\n')),
                     error.hint().empty() ? "" : "; ", error.hint());
}

Openness worse(const Openness& a, const Openness& b) {
  return b.status < a.status ? b : a;
}

Openness without_kernel_mode(const Event& event) {
  const std::string remedy = perf_access_hint(PerfAccess::kKernelMode, perf_event_paranoid());
  if (event.is_clock()) return {Opens::kYes};
  if (event.is_kernel_only() || event.is_tracepoint())
    return {Opens::kNo, "it happens in kernel mode, which you may not count; " + remedy};
  return {Opens::kUserMode, "to count the kernel too, " + remedy};
}

}  // namespace

Survey::Survey(EventSources& sources)
    : sources_(sources),
      is_this_machine_(is_own_sysfs(sources.sysfs())),
      trial_({.kind = Target::Kind::kCommand, .cpus = online_cpus(sources.sysfs())}) {}

// This follows `stat`: it is enough if one part opens, and a refused event is retried in user mode.
Openness Survey::of_event(Event event) {
  if (!is_this_machine_) return {Opens::kNotTried, "SYSFS_PATH describes another machine"};
  if (event.is_tool()) return {Opens::kYes};
  event.name = "it";
  Openness failure{Opens::kNo, "its PMU has no CPU that is online"};
  for (PmuPart& part : event.parts) {
    if (part.cpus && part.cpus->empty()) continue;
    const int code = trial_.attempt_leniently(event, part);
    if (code == 0) return event.modifiers.user ? without_kernel_mode(event) : Openness{Opens::kYes};
    failure.reason = as_reason(trial_.error_for(event, part, code));
    if (!means_unsupported(code)) break;
  }
  return failure;
}

Openness Survey::of_name(const std::string& name) {
  Openness all{Opens::kYes};
  for (const EventGroup& group : resolve_events(name, sources_))
    for (const Event& event : group.events) all = worse(all, of_event(event));
  return all;
}

// Closing a tracepoint waits for an RCU grace period, so only the first one is opened. That is
// enough, because the kernel can count every tracepoint that has an id, and requires the same
// privileges for all but ftrace:function.
bool Survey::examine_tracepoint(ListedEvent& listed) {
  const Tracefs& tracefs = sources_.tracefs();
  listed.pmu = "tracepoint";
  if (!tracefs.id(listed.name)) return false;
  const std::vector<std::string> fields = tracefs.fields(listed.name);
  listed.description = fields.empty() ? "No fields" : "Fields: " + join(fields, ", ");
  if (listed.name == "ftrace:function") {
    listed.openness = {Opens::kNotTried, "opening it would patch every function of the kernel"};
    return true;
  }
  if (!of_tracepoints_) of_tracepoints_ = of_name(listed.name);
  listed.openness = *of_tracepoints_;
  return true;
}

Openness Survey::of_formula(const Formula& formula) {
  Openness all{Opens::kYes};
  for (const Formula::Input& input : formula.inputs) {
    if (input.name == kSecondsInput) continue;
    ListedEvent part{.name = input.name};
    if (std::ranges::count(builtin_metrics(), input.name, &MetricDefinition::name) > 0) {
      examine_metric(part);
    } else {
      part.openness = of_name(input.name);
    }
    all = worse(all, part.openness);
  }
  return all;
}

// As with -M, the first definition whose events all exist on this machine is used.
void Survey::examine_metric(ListedEvent& listed) {
  std::optional<Error> first_error;
  for (const MetricDefinition& metric : builtin_metrics()) {
    if (metric.name != listed.name) continue;
    try {
      listed.openness = of_formula(metric.formula);
      listed.formula = metric.text;
      return;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  listed.openness = {Opens::kNo, as_reason(first_error.value())};
}

bool Survey::examine(ListedEvent& listed) {
  try {
    if (listed.category == Category::kTracepoint) return examine_tracepoint(listed);
    if (listed.category == Category::kMetric) {
      examine_metric(listed);
      return true;
    }
    const Event event = resolve_events(listed.name, sources_).front().events.front();
    listed.pmu = pmu_family(event.parts.front().pmu);
    listed.unit = event.unit;
    listed.openness = of_event(event);
  } catch (const Error& error) {
    if (listed.category == Category::kVendor) return false;
    listed.openness = {Opens::kNo, as_reason(error)};
  }
  return true;
}

}  // namespace perftally
