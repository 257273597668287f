#include "commands/doctor/rehearsal.h"

#include "events/requested.h"
#include "host/limits.h"
#include "host/tasks.h"
#include "perf/command.h"
#include "session/choice.h"
#include "session/session.h"

namespace perftally {
namespace {

using NamedRequest = std::pair<std::string, Request>;

std::vector<NamedRequest> usual_requests(const std::string& uncore_event) {
  const Target command{.kind = Target::Kind::kCommand};
  const Target process{.kind = Target::Kind::kProcesses};
  const Target cpus{.kind = Target::Kind::kCpus};
  const Keys threads{.thread = true};
  const auto profile = [&](StackPlan::Kind kind) {
    return Request{.target = command,
                   .keys = threads.for_stacks(),
                   .sampling = true,
                   .stacks = {.kind = kind}};
  };
  std::vector<NamedRequest> requests{
      {"stat -- CMD", {.target = command}},
      {"stat --per-thread -- CMD", {.target = command, .keys = threads}},
      {"stat -p PID", {.target = process}},
      {"stat -a", {.target = cpus}},
      {"stat -a --per-thread", {.target = cpus, .keys = threads}},
      {"record -- CMD", {.target = command, .keys = threads, .sampling = true}},
      {"record -g -- CMD", profile(StackPlan::Kind::kFramePointers)},
      {"record --call-graph dwarf -- CMD", profile(StackPlan::Kind::kDwarf)},
      {"record -a", {.target = cpus, .keys = threads, .sampling = true}}};
  if (!uncore_event.empty())
    requests.push_back({"stat -a --per-die -e " + uncore_event,
                        {.events = {uncore_event}, .target = cpus, .keys = {.die = true}}});
  return requests;
}

void refuse_if_lethal(const Rights& rights, const Request& request) {
  if (rights.perf_call == Reach::kKills)
    throw Error("a seccomp filter would kill it at perf_event_open()");
  if (rights.bpf_call == Reach::kKills &&
      first_choice(std::nullopt, make_plan(request, requested_events(request))) !=
          engine_name(EngineKind::kUser))
    throw Error("a seccomp filter would kill it at bpf(); --engine user makes no such call");
}

Rehearsal rehearse(const Rights& rights, const std::string& name, Request request) {
  Rehearsal rehearsal{.request = name};
  try {
    // This child stands in for the target, and is killed before its exec.
    std::optional<Command> child;
    if (request.target.is_tasks())
      request.target.tasks = {
          leader_of(child.emplace(std::vector<std::string>{"true"}, [] {}).pid())};
    if (request.target.kind == Target::Kind::kProcesses) require_own_proc();
    refuse_if_lethal(rights, request);
    const Session session(
        request, {.warn = [&](const std::string& text) { rehearsal.warnings.push_back(text); }});
    rehearsal.engine = session.info().engine;
    rehearsal.reasons = session.engine_reasons();
  } catch (const Error& error) {
    rehearsal.error = error.what();
    rehearsal.lacks_descriptors = dynamic_cast<const OutOfDescriptors*>(&error) != nullptr;
  }
  return rehearsal;
}

}  // namespace

std::vector<Rehearsal> rehearse_usual_requests(const Rights& rights,
                                               const std::string& uncore_event) {
  std::vector<Rehearsal> rehearsals;
  for (const auto& [name, request] : usual_requests(uncore_event))
    rehearsals.push_back(rehearse(rights, name, request));
  return rehearsals;
}

Rehearsal rehearse_serve(const Rights& rights) {
  return rehearse(rights, "serve",
                  {.target = {.spares_isolated = true},
                   .keys = {.cgroup = true},
                   .engine = EngineKind::kPercpu});
}

}  // namespace perftally
