"""Measures perftally beside perf in interleaved runs, and prints Markdown tables."""

import argparse
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

Words = list[str]
Samples = dict[str, list[float]]

EVENTS = ["cpu-clock", "page-faults", "context-switches"]
PERF_RECORD = "`perf record`"
PERF_LEAN = "`perf record --no-bpf-event -N`"
PERF_STAT = "`perf stat`"
NOTHING = "nothing"


@dataclass(frozen=True)
class Tool:
    """A profiler's command line up to the workload, and the perf that it stands beside."""

    name: str
    words: Words
    peer: str | None = None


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


def run(words: Words) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def microseconds_per_switch(words: Words) -> float:
    """From the two threads' own getrusage, so no profiler's start-up is in it."""
    reports = [[int(word) for word in line.split()[3:]] for line in run(words).splitlines()]
    switches = sum(report[4] - report[1] for report in reports)
    return sum(report[5] - report[2] for report in reports) / switches / 1e3


def wall_milliseconds(words: Words) -> float:
    start = time.perf_counter()
    run(words)
    return (time.perf_counter() - start) * 1e3


def cold_milliseconds(words: Words) -> float:
    # After a pause, as for a user: the kernel is slower to turn perf on than to keep it on.
    time.sleep(1.2)
    return wall_milliseconds(words)


def peak_megabytes(words: Words, scratch: str) -> float:
    report = f"{scratch}/peak"
    run(["time", "-f", "%M", "-o", report, *words])
    with open(report, encoding="ascii") as peak:
        return int(peak.read()) * 1024 / 1e6


def interleave(
    tools: list[Tool], job: Words, measure: Callable[[Words], float], rounds: int, passes: int
) -> Samples:
    """A pass runs every tool once, in a shuffled order. A round keeps each tool's best pass,
    since a neighbour on the machine only ever adds time."""
    shuffler = random.Random(1)
    samples: Samples = {tool.name: [] for tool in tools}
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        results: Samples = {tool.name: [] for tool in tools}
        for _ in range(passes):
            for tool in shuffler.sample(tools, len(tools)):
                results[tool.name].append(measure(tool.words + job))
        for name, values in results.items():
            samples[name].append(min(values))
    return samples


def spread(values: list[float], digits: int) -> str:
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def ratio(ours: list[float], peers: list[float], base: list[float] | None = None) -> str:
    """Of the medians, less that of `base`."""
    floor = statistics.median(base) if base else 0.0
    return f"{(statistics.median(ours) - floor) / (statistics.median(peers) - floor):.2f}"


def print_table(header: Words, rows: list[Words]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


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
    times = interleave([peer, ours], [path], wall_milliseconds, rounds, passes=1)
    peaks = {tool.name: [peak_megabytes([*tool.words, path], scratch)] for tool in (peer, ours)}
    rows = []
    for name in (peer.name, ours.name):
        beside = [ratio(times[peer.name], times[name]), ratio(peaks[name], peaks[peer.name])]
        rows.append([name, spread(times[name], 0), f"{peaks[name][0]:.0f}", *beside])
    title = f"Reading {os.path.getsize(path) / 1e6:.0f} MB with"
    print_table([title, "ms", "Peak resident MB", "Speed / perf's", "Memory / perf's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("perftally", "perf", "workload"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--rounds", type=int, default=7, choices=range(2, 100), metavar="N")
    parser.add_argument("--only", choices=["switch", "start", "memory", "report"])
    options = parser.parse_args()

    version = run([options.perf, "--version"]).strip()
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, {version}\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PERF_BUILDID_DIR"] = f"{scratch}/build-ids"
        tools = make_tools(options.perftally, options.perf, scratch)
        if options.only in (None, "switch"):
            bench_switches(tools, options.workload, options.rounds)
        if options.only in (None, "start"):
            bench_start(tools, options.rounds)
        if options.only in (None, "memory"):
            bench_memory(options.perftally, options.workload, scratch)
        if options.only in (None, "report"):
            bench_report(options.perftally, options.perf, options.workload, scratch, options.rounds)


if __name__ == "__main__":
    main()
