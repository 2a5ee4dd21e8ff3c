"""The same calls under this version and under another, such as the last release.

Usage: python benchmarks/compare_release.py OTHER_PYTHON [TEXT]

``OTHER_PYTHON`` is an interpreter that has the other version installed. With ``TEXT``, only the
rows whose name contains it run.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from harness import format_duration

SETUP = """
import json, sys, time, numpy as np, twomeans as tm
rng = np.random.default_rng(0)
deltas, many = np.linspace(0.6, 9, 100), rng.uniform(0.1, 12, 10**6)
points = rng.normal(size=(10**6, 2))
result, medoids = tm.analyze(tm.Mixture(3)), {"p": 3, "family": "student(4)", "penalty": "medoids"}
plane = tm.NormalMixture([[0, 0], [4, 0.5], [0.3, 4], [4, 4.2]], [0.2, 0.3, 0.3, 0.2])
for call in json.loads(sys.argv[1]):
    times = []
    while not times or (len(times) < 9 and sum(times) < 1.5):
        start = time.perf_counter()
        eval(call)
        times.append(time.perf_counter() - start)
    print(min(times))
"""
CALLS = {
    "`a_loss`, 1e6 values": "tm.a_loss(many)",
    "`influence2`, 1e6 points": "result.influence2(points)",
    "`analyze`, means": "tm.analyze(tm.Mixture(3)).a_loss",
    "`analyze`, trimmed": "tm.analyze(tm.Mixture(3, 2, 0.4), trim=0.1).influence([1, 1])",
    "`analyze`, k = 4 in a plane": "tm.analyze(plane).influence([1, 1])",
    "one value, medoids": "tm.a_loss(3, **medoids)",
    "one value, 30 digits": "tm.a_loss('3.7', digits=30, **medoids)",
    "curve, medoids, student(4)": "tm.a_loss(deltas, **medoids)",
    "curve, huber(1.5)": "tm.a_loss(deltas, penalty='huber(1.5)')",
    "curve, trim 0.1": "tm.a_loss(deltas, trim=0.1)",
    "curve, logistic, student(6)": "tm.a_loss(deltas, method='logistic', family='student(6)')",
}
# The commands share one cache directory, which starts empty.
COMMANDS = {
    "`twomeans fit --example`, uncached": "fit --example",
    "`twomeans fit --example`, cached": "fit --example",
    "`twomeans report`, cold": "report",
}


def time_version(python, calls, commands):
    with tempfile.TemporaryDirectory() as directory:
        options = {"cwd": directory, "check": True, "capture_output": True}
        output = subprocess.run([python, "-c", SETUP, json.dumps(calls)], **options).stdout
        times = list(map(float, output.split()))
        environment = os.environ | {"NUMBA_CACHE_DIR": directory}
        for command in commands:
            start = time.perf_counter()
            subprocess.run([python, "-m", "twomeans", *command.split()], env=environment, **options)
            times.append(time.perf_counter() - start)
    return times


def main(other_python, text=""):
    calls, commands = ({k: v for k, v in rows.items() if text in k} for rows in (CALLS, COMMANDS))
    arguments = list(calls.values()), list(commands.values())
    columns = [time_version(python, *arguments) for python in (sys.executable, other_python)]
    print("| Task | This version | The other | Ratio |\n|---|--:|--:|--:|")
    for name, ours, theirs in zip(calls | commands, *columns, strict=True):
        print(
            f"| {name}", *map(format_duration, (ours, theirs)), f"{theirs / ours:.1f} |", sep=" | "
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
