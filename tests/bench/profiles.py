"""What a profile with stacks costs: CPU time, file size and memory."""

import os
import random
import re
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from measuring import (
    Samples,
    Tool,
    Words,
    compare_readers,
    fields_of,
    maps_megabytes,
    peak_megabytes,
    print_table,
    ratio,
    run,
    spread,
)

SAMPLING = ["-g", "-e", "cpu-clock", "-F", "9999"]
SECONDS = 10
LONG_SECONDS = 60
ALONE = "nothing"
PERF = "`perf record -g`, `perf report`"


@dataclass(frozen=True)
class Setup:
    perftally: str
    perf: str
    calls: str
    scratch: str

    @property
    def perf_data(self) -> str:
        return f"{self.scratch}/stacks.data"

    def job(self, seconds: int) -> Words:
        return [self.calls, "busy", str(seconds)]

    def record(self, name: str, engine: str = "auto") -> Words:
        output = ["-o", f"{self.scratch}/{name}"]
        return [self.perftally, "record", *SAMPLING, "--engine", engine, *output, "--"]


def said(output: str, name: str) -> int:
    """The number on the workload's line of that name, or 0 if no workload ran."""
    found = re.search(rf"^{name} (\d+)$", output, re.MULTILINE)
    return int(found[1]) if found else 0


def run_for_own_time(words: Words) -> tuple[float, str]:
    """Milliseconds of CPU time in the command and all below it, less the workload's."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = run(words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime
    return seconds * 1e3 - said(output, "cpu_us") / 1e3, output


def bench_time(setup: Setup, rounds: int) -> None:
    job = setup.job(SECONDS)
    # The least that perf report can do and still print folded stacks.
    folding = ["--stdio", "--no-inline", "--no-children", "-g", "folded,0,caller,count"]
    ways = {
        ALONE: [job],
        PERF: [
            [setup.perf, "record", "-q", *SAMPLING, "-o", setup.perf_data, "--", *job],
            [setup.perf, "report", *folding, "-i", setup.perf_data],
        ],
    }
    for engine in ("inherit", "percpu", "user"):
        ways[f"`record -g --engine {engine}`"] = [setup.record("out.folded", engine) + job]

    own: Samples = {name: [] for name in ways}
    work: Samples = {name: [] for name in ways}
    shuffler = random.Random(1)
    for _ in range(rounds):
        for name in shuffler.sample(list(ways), len(ways)):
            runs = [run_for_own_time(words) for words in ways[name]]
            own[name].append(sum(milliseconds for milliseconds, _ in runs))
            work[name].append(said(runs[0][1], "rounds"))
    rows = [
        [name, spread(own[name], 0), ratio(own[name], own[PERF]), ratio(work[name], work[ALONE])]
        for name in ways
        if name != ALONE
    ]
    print_table(["To folded stacks with", "Own CPU ms", "Time / perf's", "Work / alone"], rows)


def bench_size(setup: Setup) -> None:
    run(setup.record("out.pprof") + setup.job(SECONDS))
    perfs = os.path.getsize(setup.perf_data)
    sizes = {"perf.data": perfs, "pprof": os.path.getsize(f"{setup.scratch}/out.pprof")}
    rows = [[name, f"{size / 1e3:,.0f}", f"{size / perfs:.4f}"] for name, size in sizes.items()]
    print_table(["File", "kB", "Size / perf's"], rows)


def peaks(words: Words, scratch: str) -> tuple[float, float]:
    """In megabytes: of resident memory, and of BPF maps."""
    path = f"{scratch}/pid"
    telling_pid = ["sh", "-c", 'echo pid: $$ >"$0"; exec "$@"', path]
    maps = 0.0
    with ThreadPoolExecutor() as pool:
        resident = pool.submit(peak_megabytes, telling_pid + words, scratch)
        while not resident.done():
            time.sleep(0.2)
            maps = max(maps, maps_megabytes(fields_of(path).get("pid", "none")))
    return resident.result(), maps


def bench_memory(setup: Setup) -> None:
    rows = []
    for seconds in (SECONDS, LONG_SECONDS):
        resident, maps = peaks(setup.record("out.folded") + setup.job(seconds), setup.scratch)
        sizes = (resident, maps, resident + maps)
        rows.append([f"{seconds} s", *(f"{size:.1f}" for size in sizes)])
    print_table(["`record -g` for", "Peak resident MB", "BPF maps MB", "Both"], rows)


def bench_report(setup: Setup, rounds: int) -> None:
    path = f"{setup.scratch}/long.data"
    run([setup.perf, "record", "-q", *SAMPLING, "-o", path, "--", *setup.job(LONG_SECONDS)])
    options = ["--stdio", "--no-inline", "--sort", "dso,sym", "-g", "none"]
    peer = Tool(f"`perf report {' '.join(options)}`", [setup.perf, "report", *options, "-i"])
    ours = Tool("`report --by function`", [setup.perftally, "report", "--by", "function"])
    compare_readers(peer, ours, path, setup.scratch, rounds)


def bench(setup: Setup, rounds: int) -> None:
    bench_time(setup, rounds)
    bench_size(setup)
    bench_memory(setup)
    bench_report(setup, rounds)
