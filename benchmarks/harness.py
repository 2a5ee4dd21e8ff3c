"""Timing side by side. Each ``bench_*.py`` yields its results from ``run_benchmarks()``."""

import time
from dataclasses import dataclass


@dataclass
class Measurement:
    task: str
    ours: float  # seconds
    peer_name: str
    peer: float | None  # seconds; None where the peer is not installed
    target: float | None = None  # the least ratio that we aim for
    remark: str = ""

    def __str__(self):
        cells = [self.task, format_duration(self.ours), self.peer_name, "not run", "", ""]
        if self.peer is not None:
            ratio = self.peer / self.ours
            cells[3:5] = format_duration(self.peer), f"{ratio:,.1f}x"
            if self.target:
                cells[5] = f"{self.target:g}x{'' if ratio >= self.target else ', missed'}"
        return f"| {' | '.join([*cells, self.remark])} |"


def format_duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def measure_time(function, repeats=5):
    """The least time of ``repeats`` calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(measurements):
    print("| Task | twomeans | Peer | Peer's time | Ratio | Goal | Remark |")
    print("|---|--:|---|--:|--:|---|---|")
    for measurement in measurements:
        print(measurement, flush=True)
