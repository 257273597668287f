"""How time and memory grow when the job is ten times as large."""

from collections.abc import Callable

from measuring import Setup, Words, peaks_with_maps, print_table, run_for_cpu_time
from reading import record_faults
from serving import make_tenants


def measure(setup: Setup, words: Words) -> tuple[float, float]:
    """Milliseconds of CPU time, the job's included, and megabytes with the BPF maps."""
    time = min(run_for_cpu_time(words)[0] for _ in range(3))
    return time, sum(peaks_with_maps(words, setup.scratch))


def bench(setup: Setup) -> None:
    out = ["-o", f"{setup.scratch}/out.json"]
    record = [setup.perftally, "record", *out]
    stacks = [setup.perftally, "record", "-g", "-e", "page-faults", "-c", "1"]
    stacks += ["-o", f"{setup.scratch}/out.pprof"]
    by_cgroup = [setup.perftally, "stat", "-a", "--by", "cgroup", *out]
    with make_tenants(1) as tenants:
        folder = f"{tenants.mount}/{tenants.paths[0]}"
        jobs: dict[str, tuple[int, Callable[[int], Words]]] = {
            "short threads": (10_000, lambda n: [*record, setup.workload, "short", str(n), "1", "8"]),
            "live threads": (1_000, lambda n: [*record, setup.workload, "crowd", str(n), "1"]),
            "stacks": (30_000, lambda n: [*stacks, setup.calls, "paths", str(n)]),
            "cgroups": (
                300,
                lambda n: [*by_cgroup, setup.workload, "tenants", folder, str(n), "1", "remove"],
            ),
            "samples in a file": (
                360_000,
                lambda n: [setup.perftally, "report", *out, record_faults(setup, n // 9000)],
            ),
        }
        rows = []
        for name, (size, words) in jobs.items():
            small, large = (measure(setup, words(n)) for n in (size, 10 * size))
            cells = [[f"{a:,.0f} to {b:,.0f}", f"{b / a:.1f}"] for a, b in zip(small, large)]
            rows.append([f"{size:,} to {10 * size:,} {name}", *cells[0], *cells[1]])
    print_table(["From", "CPU ms", "Times", "Peak MB", "Times"], rows)
