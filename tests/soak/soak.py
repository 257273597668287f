#!/usr/bin/env python3
"""Runs `perftally serve` through many short threads and cgroups, and checks every scrape."""

import argparse
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

SKIPPED = 77
EVENTS = ("page_faults_total", "context_switches_total", "cpu_clock_seconds_total")
OVERFLOWS = "perftally_series_overflows_total"
# By how much each may grow from the second quarter of the run to the last. The machine's other
# threads and cgroups are in the maps too.
ALLOWANCES = {
    "process_resident_memory_bytes": 1 << 20,
    "process_open_fds": 0,
    'perftally_map_entries{map="threads"}': 500,
    'perftally_map_entries{map="rows"}': 500,
    # Removed ones leave the map 64 at a time.
    'perftally_map_entries{map="cgroups"}': 64 + 20,
}

Scrape = dict[str, Fraction]


class Failure(Exception):
    pass


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def series_of(scrape: Scrape, metric: str) -> Scrape:
    return {name: value for name, value in scrape.items() if name.startswith(metric + "{")}


class Scraper:
    """Compares each scrape with the previous one."""

    def __init__(self, url: str, max_series: int) -> None:
        self.url = url
        self.max_series = max_series
        self.last: Scrape = {}
        self.count = 0
        self.gauges: dict[str, list[Fraction]] = {name: [] for name in ALLOWANCES}

    def get(self, path: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path, timeout=120) as response:
            return bytes(response.read())

    def scrape(self) -> Scrape:
        lines = [line for line in self.get("/metrics").decode().split("\n") if line[:1].isalpha()]
        now = {name: Fraction(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
        require(len(now) == len(lines), "a series appears twice")
        require(not any('=""' in name for name in now), "a series has no name")
        for name, value in self.last.items():
            if name.partition("{")[0].endswith("_total"):
                require(now.get(name, value) >= value, f"{name} fell")
        for event in EVENTS:
            self.check_event(event, now)
        if now["perftally_profiles_running"] == 0:
            for name, values in self.gauges.items():
                values.append(now[name])
        self.last = now
        self.count += 1
        return now

    def check_event(self, event: str, now: Scrape) -> None:
        series = series_of(now, f"perftally_{event}")
        require(len(series) <= self.max_series, f"{event} has {len(series)} series")
        parts = sum(series.values()) + now[f"perftally_unattributed_{event}"]
        require(parts == now[f"perftally_overall_{event}"], f"{event} does not reconcile")
        before = series_of(self.last, f"perftally_{event}")
        gone = sum(value for name, value in before.items() if name not in series)
        retired = f"perftally_retired_{event}"
        require(now[retired] - self.last.get(retired, 0) >= gone, f"{event} lost a series' count")

    def check_growth(self) -> None:
        for name, values in self.gauges.items():
            quarter = len(values) // 4
            early = statistics.median_low(values[quarter : 2 * quarter])
            late = statistics.median_low(values[-quarter:])
            print(f"{name}: {early} in the second quarter, {late} in the last")
            require(late <= early + ALLOWANCES[name], f"{name} keeps growing")


@dataclass(frozen=True)
class Cgroup:
    mount: str
    path: str

    @property
    def folder(self) -> Path:
        return Path(self.mount + self.path)

    @contextlib.contextmanager
    def child(self, name: str) -> Iterator["Cgroup"]:
        child = Cgroup(self.mount, f"{self.path}/{name}")
        child.folder.mkdir()
        try:
            yield child
        finally:
            child.folder.rmdir()


def own_cgroup() -> Cgroup | None:
    mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)
    path = re.search(r"^0::(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return Cgroup(mount[1], path[1].rstrip("/")) if mount and path else None


def run_job(workload: str, threads: int, cgroup: Cgroup, scraper: Scraper) -> bool:
    """Returns whether its series could be compared with its getrusage."""
    before = scraper.last
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup.folder / "cgroup.procs")]
    command = [*enter, workload, "short", str(threads), "5", "8"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        scraper.scrape()
        assert job.stdout is not None
        reports = [line.split() for line in job.stdout]
        _, job.returncode, usage = os.wait4(job.pid, 0)
    require(job.returncode == 0 and len(reports) == threads, "the workload failed")

    after = scraper.scrape()
    if after[OVERFLOWS] > before[OVERFLOWS]:
        return False
    name = f'perftally_page_faults_total{{cgroup="{cgroup.path}"}}'
    gained = after.get(name, 0) - before.get(name, 0)
    # The whole process also has the faults of its main thread, some from before it moved.
    least, most = sum(int(report[6]) for report in reports), usage.ru_minflt + usage.ru_majflt
    require(least <= gained <= most, f"{name} gained {gained}, not {least} to {most}")
    return True


@contextlib.contextmanager
def serving(perftally: str, options: list[str]) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a", encoding="utf-8") as out:
        command = [perftally, "serve", "--listen", "127.0.0.1:0", *options]
        with subprocess.Popen(command, stderr=out) as server:
            try:
                while not (url := re.search(r"on (http://\S+)\n", Path(log.name).read_text())):
                    require(server.poll() is None, "serve did not start")
                    time.sleep(0.05)
                yield url[1]
            finally:
                server.terminate()
                print(log.read(), end="")
        require(server.returncode == 0, f"serve ended with status {server.returncode}")


def soak(arguments: argparse.Namespace, top: Cgroup) -> None:
    # The table fills in the first quarter, and from then on each new cgroup retires an old one.
    max_series = max(arguments.cgroups // 5, 20)
    retire_after = max(arguments.seconds // 20, 1)
    options = ["--max-series", str(max_series), "--retire-after", str(retire_after)]
    threads = -(-arguments.threads // arguments.cgroups)
    with serving(arguments.perftally, options) as url, ThreadPoolExecutor(1) as background:
        scraper = Scraper(url, max_series)
        scraper.scrape()
        profiles = []
        checked = 0
        start = time.monotonic()
        for job in range(arguments.cgroups):
            if job % max(arguments.cgroups // 10, 50) == 0:
                profiles.append(background.submit(scraper.get, "/debug/pprof/profile?seconds=2"))
            # Every tenth is a service that restarts at one path.
            with top.child(f"job-{job}" if job % 10 else "service") as cgroup:
                checked += run_job(arguments.workload, threads, cgroup, scraper)
            due = start + arguments.seconds * (job + 1) / arguments.cgroups
            time.sleep(max(due - time.monotonic(), 0))

        require(all(one.result().startswith(b"\x1f\x8b") for one in profiles), "a faulty profile")
        last = scraper.scrape()
        print(
            f"{time.monotonic() - start:.0f} s, {threads * arguments.cgroups} threads, "
            f"{arguments.cgroups} cgroups ({checked} compared with getrusage), "
            f"{scraper.count} scrapes, {len(profiles)} profiles"
        )
        for name, value in last.items():
            if re.search("losses|_series|process_cpu|(overall|unattributed)_page", name):
                print(f"{name}: {float(value):.12g}")
        require(checked > 0, "no cgroup had a series of its own")
        require(last["perftally_series_retired_total"] > 0, "no series was retired")
        require(last["perftally_counting_restarts_total"] == 0, "counting failed")
        scraper.check_growth()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perftally")
    parser.add_argument("workload")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--threads", type=int, default=1_000_000)
    parser.add_argument("--cgroups", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.cgroups < 100:
        parser.error("--cgroups must be at least 100, for the table to fill early")

    own = own_cgroup()
    listing = subprocess.run("bpftool prog", shell=True, capture_output=True, check=False)
    if os.geteuid() != 0 or listing.returncode != 0 or own is None:
        print("The soak test needs root, with the privilege to load BPF programs, and cgroup v2")
        return SKIPPED
    try:
        with own.child(f"perftally-soak-{os.getpid()}") as top:
            soak(arguments, top)
    except Failure as failure:
        print(f"FAILED: {failure}")
        return 1
    print("No counter fell, every scrape reconciled, and nothing leaked")
    return 0


if __name__ == "__main__":
    sys.exit(main())
