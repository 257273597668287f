"""Measures perftally beside perf in interleaved runs, and prints Markdown tables."""

import argparse
import os
import platform
import sys
import tempfile
import time

import profiles
import serving
from measuring import (
    Tool,
    Words,
    compare_readers,
    interleave,
    microseconds_per_switch,
    peak_megabytes,
    print_table,
    ratio,
    run,
    spread,
    wall_milliseconds,
)

EVENTS = ["cpu-clock", "page-faults", "context-switches"]
PERF_RECORD = "`perf record`"
PERF_LEAN = "`perf record --no-bpf-event -N`"
PERF_STAT = "`perf stat`"
NOTHING = "nothing"


def make_tools(perftally: str, perf: str, scratch: str) -> list[Tool]:
    group = "{" + ",".join(EVENTS) + "}:S"
    # /inherit/ is the default of a recent perf, and makes an older one follow threads too.
    perf_group = "{" + ",".join(f"{event}/inherit/" for event in EVENTS) + "}:S"
    out = ["-o", f"{scratch}/out"]
    perf_record = [perf, "record", "-q", "-e", perf_group, "-F", "999", *out]
    record = [perftally, "record", "-e", group, "-F", "999", *out]
    counted = ["-e", ",".join(EVENTS), *out]
    return [
        Tool(NOTHING, []),
        Tool(PERF_RECORD, [*perf_record, "--"]),
        Tool(PERF_LEAN, [*perf_record, "--no-bpf-event", "-N", "--"]),
        Tool("`record --engine inherit`", [*record, "--engine", "inherit", "--"], PERF_RECORD),
        Tool("`record --engine percpu`", [*record, "--engine", "percpu", "--"], PERF_RECORD),
        Tool(PERF_STAT, [perf, "stat", *counted, "--"]),
        Tool("`stat`", [perftally, "stat", *counted, "--"], PERF_STAT),
        Tool("`stat --per-thread`", [perftally, "stat", "--per-thread", *counted, "--"], PERF_STAT),
    ]


def make_default_stats(perftally: str, perf: str, scratch: str) -> list[Tool]:
    """perf is given our default events, as its own fail on some machines without a PMU."""
    events = "task-clock,cs,migrations,faults,cycles,instructions,branches,branch-misses"
    out = ["-o", f"{scratch}/out", "--"]
    peer = "`perf stat`, our default events"
    per_thread = [perftally, "stat", "--per-thread", *out]
    return [
        Tool(peer, [perf, "stat", "-e", events, *out]),
        Tool("`stat`, default events", [perftally, "stat", *out], peer),
        Tool("`stat --per-thread`, default events", per_thread, peer),
    ]


def cold_milliseconds(words: Words) -> float:
    # After a pause, as for a user: the kernel is slower to turn perf on than to keep it on.
    time.sleep(1.2)
    return wall_milliseconds(words)


def bench_switches(tools: list[Tool], workload: str, rounds: int) -> None:
    tools = [tool for tool in tools if tool.name != PERF_LEAN]
    job = [workload, "ping-pong", "15000"]
    samples = interleave(tools, job, microseconds_per_switch, rounds, passes=8)
    rows = []
    for tool in tools:
        own = samples[tool.name]
        beside = ["", "", ""]
        if tool.peer:
            peer = samples[tool.peer]
            beside = [tool.peer, ratio(own, peer), ratio(own, peer, samples[NOTHING])]
        rows.append([tool.name, spread(own, 2), *beside])
    print_table(["Under", "µs per switch", "Peer", "Time / peer's", "Added / peer's"], rows)


def bench_start(tools: list[Tool], rounds: int) -> None:
    tools = [tool for tool in tools if tool.name != NOTHING]
    samples = interleave(tools, ["true"], cold_milliseconds, rounds, passes=1)
    rows = []
    for tool in tools:
        own = samples[tool.name]
        to_peer = ratio(own, samples[tool.peer]) if tool.peer else ""
        to_lean = ratio(own, samples[PERF_LEAN]) if tool.peer == PERF_RECORD else ""
        rows.append([tool.name, spread(own, 0), tool.peer or "", to_peer, to_lean])
    print_table(["Running `true` under", "ms", "Peer", "Time / peer's", "Time / lean perf's"], rows)


def bench_memory(perftally: str, workload: str, scratch: str) -> None:
    """`time` gives the larger of the peaks of perftally and of the workload."""
    rows = []
    for threads in (10_000, 100_000):
        job = [workload, "short", str(threads), "1", "8"]
        peak = peak_megabytes([perftally, "record", "-o", f"{scratch}/o.json", *job], scratch)
        rows.append([f"{threads:,}", f"{peak:.0f}"])
    print_table(["Short threads under `record`", "Peak resident MB"], rows)


def record_large_file(perf: str, workload: str, path: str) -> None:
    """Every page fault is a sample of 32 bytes, so the cost of each record shows in full."""
    job = [workload, "short", "400", "9000", "4"]
    options = ["-q", "-N", "-B", "--no-bpf-event", "-m", "1024", "-e", "page-faults", "-c", "1"]
    run([perf, "record", *options, "-o", path, "--", *job])
    if os.path.getsize(path) < 100e6:
        sys.exit("perf recorded less than 100 MB; it must have lost samples")


def bench_report(perftally: str, perf: str, workload: str, scratch: str, rounds: int) -> None:
    path = f"{scratch}/large.data"
    record_large_file(perf, workload, path)
    by_thread = ["--stdio", "--sort", "pid", "-g", "none"]
    peer = Tool(f"`perf report {' '.join(by_thread)}`", [perf, "report", *by_thread, "-i"])
    ours = Tool("`report`", [perftally, "report"], peer.name)
    compare_readers(peer, ours, path, scratch, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("perftally", "perf", "workload", "calls"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    parts = ["switch", "start", "memory", "report", "profile", "serve", "cgroups"]
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()

    version = run([options.perf, "--version"]).strip()
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, {version}\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PERF_BUILDID_DIR"] = f"{scratch}/build-ids"
        tools = make_tools(options.perftally, options.perf, scratch)
        if options.only in (None, "switch"):
            bench_switches(tools, options.workload, options.rounds)
        if options.only in (None, "start"):
            defaults = make_default_stats(options.perftally, options.perf, scratch)
            bench_start(tools + defaults, options.rounds)
        if options.only in (None, "memory"):
            bench_memory(options.perftally, options.workload, scratch)
        if options.only in (None, "report"):
            bench_report(options.perftally, options.perf, options.workload, scratch, options.rounds)
        if options.only in (None, "profile"):
            setup = profiles.Setup(options.perftally, options.perf, options.calls, scratch)
            profiles.bench(setup, options.rounds)
        if options.only in (None, "serve"):
            serving.bench_server(options.perftally, options.workload)
        if options.only in (None, "cgroups"):
            programs = [options.perftally, options.perf, options.workload]
            for runners in (2, serving.CGROUPS):
                serving.bench_switches(programs, runners, scratch, options.rounds)


if __name__ == "__main__":
    main()
