"""Every public function and command: cold and warm, at three sizes, with peak memory.

Each cell runs in a process of its own. For a function, cold is the first call with its imports, and
warm the best later one. For a command, cold has an empty compilation cache, and warm a full one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import format_duration

ROWS = "X = rng.normal(size=(n, {})); y = np.arange(n) % 2; X[:, 0] += 3 * y"
GROUPS = "X = rng.normal(size=(n, 3)); X[:, 0] += 5 * (np.arange(n) % 4)"
EQUATIONS = (
    "MEDIANS = tm.EstimatingEquations(['(1 - label)*sign(x1 - a)', '(1 + label)*sign(x1 - b)'], "
    "{'a': -1, 'b': 1}, ['a - b'], '(b^2 - a^2)/2')"
)
DELTAS = "d = np.linspace(1, 8, n)"
POINTS = "x = rng.normal(size=(n, 2)); r = tm.analyze(tm.Mixture(3), {!r})"
KMEANS = "from sklearn.cluster import KMeans; KMeans(2, random_state=0).fit(X)"
LAZY = "; r.a_loss; r.gross_error_sensitivity"
# call, what n counts, three sizes, set-up, peer
FUNCTIONS = [
    ("tm.a_loss(d)", "Δ", (1, 10**5, 10**6), DELTAS, None),
    ("tm.arce(d, 2, 'logistic')", "Δ", (1, 10**3, 10**4), DELTAS, None),
    ("tm.a_loss(d, family='student(4)', penalty='medoids')", "Δ", (1, 30, 300), DELTAS, None),
    ("tm.a_loss(d, 2, 'logistic', family='student(4)')", "Δ", (1, 30, 300), DELTAS, None),
    ("tm.a_loss(d, penalty='sqrt(1 + x^2)')", "Δ", (1, 30, 300), DELTAS, None),
    ("tm.a_loss(3, digits=n)", "digits", (10, 50, 500), "", None),
    ("tm.a_loss(3, 1, penalty='medoids', digits=n)", "digits", (5, 10, 100), "", None),
    ("r = tm.analyze(tm.Mixture(3, n))" + LAZY, "p", (1, 100, 1000), "", None),
    ("r = tm.analyze(tm.Mixture(3, n), 'medoids', 0.1)" + LAZY, "p", (1, 100, 1000), "", None),
    (
        "tm.analyze(tm.NormalMixture(3.0 * np.arange(n)[:, None], [f'1/{n}'] * n)).error_rate",
        "k", (2, 3, 30), "", None,
    ),
    ("r.influence2(x)", "points", (1, 10**5, 10**6), POINTS.format("means"), None),
    ("r.center_influence(x)", "points", (1, 10**5, 10**6), POINTS.format("medoids"), None),
    ("tm.derivation('proposition-3').latex()", "", (1,), "", None),
    ("tm.plots.figure('figure-5').savefig('f.png')", "", (1,), "", None),
    ("tm.TwoMeans().fit(X)", "rows", (50, 10**5, 10**6), ROWS.format(5), KMEANS),
    ("tm.TwoMeans('medoids', 0.1).fit(X)", "rows", (50, 10**4, 10**5), ROWS.format(5), None),
    ("tm.RobustKMeans(4).fit(X).compute_intervals()", "rows", (200, 10**4, 10**5), GROUPS, None),
    ("tm.select_model(X)", "rows", (100, 1000, 10**4), GROUPS, None),
    ("tm.a_loss(d, method=tm.MarginLoss('log1p(exp(-2*m))'))", "Δ", (1, 30, 300), DELTAS, None),
    ("tm.analyze(tm.Mixture(3, 1), method=MEDIANS).a_loss", "", (1,), EQUATIONS, None),
    ("tm.analyze(tm.GeneralMixture.from_paper('DN', p=n)).error_rate", "p", (2, 10, 100), "", None),
    ("tm.derive_formula('covariance', p=n)", "p", (1, 5, 50), "", None),
    ("tm.find_crossings(digits=n)", "digits", (10, 50, 500), "", None),
    ("tm.tune_penalty('huber', tm.Mixture(3, n), 0.99)", "p", (1, 2, 10), "", None),
    ("tm.sweep(delta=d, trim=[0, 0.1])", "Δ", (2, 20, 200), DELTAS, None),
    ("tm.diagnose(X[:, 0], y)", "rows", (50, 1000, 10**4), ROWS.format(1), None),
    ("tm.diagnose(X, y)", "rows", (20, 200, 2000), ROWS.format(6), None),
    ("tm.simulate(tm.Mixture(3), 100, n)", "replicates", (10, 1000, 10**4), "", None),
    ("tm.table1(n)", "replicates", (10, 1000, 10**4), "", None),
]  # fmt: skip
COMMANDS = [
    ("--help", "", (1,)),
    ("analyze --p {n} --penalty medoids", "p", (1, 100, 1000)),
    ("curve --delta 1:8:{n}", "Δ", (2, 100, 1000)),
    ("derive proposition-3", "", (1,)),
    ("generate --check", "", (1,)),
    ("verify --quick", "", (1,)),
    ("audit", "", (1,)),
    ("simulate --replicates {n}", "replicates", (10, 1000, 10**4)),
    ("fit rows.csv --columns a,b", "rows", (50, 10**4, 10**5)),
    ("diagnose rows.csv --label group", "rows", (20, 200, 2000)),
    ("report", "", (1,)),
]
PROGRAM = """
import json, time, numpy as np, twomeans as tm
n, rng, times = {n}, np.random.default_rng(0), []
{setup}
while len(times) < 2 or (len(times) < 8 and sum(times[1:]) < 1):
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
print(json.dumps([times[0], min(times[1:])]))
"""


def run_process(arguments, directory, environment=None):
    """Seconds, peak megabytes and output of a Python process."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=directory,
            env=environment,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read().decode()
    if status:
        raise RuntimeError(text)
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), text


def measure_function(call, setup, n, directory):
    _, peak, text = run_process(["-c", PROGRAM.format(n=n, setup=setup, call=call)], directory)
    return *json.loads(text), peak


def measure_command(command, sizes, directory):
    environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=directory)}
    for n in sizes:
        group = np.arange(n) % 2
        rows = np.c_[np.random.default_rng(0).normal(size=(n, 2)) + 2 * group[:, None], group]
        np.savetxt(Path(directory, "rows.csv"), rows, "%.6g", ",", header="a,b,group", comments="")
        arguments = ["-m", "twomeans", *command.format(n=n).split()]
        cold = run_process(arguments, directory, environment)[0]
        yield cold, *run_process(arguments, directory, environment)[:2]


def print_row(name, unit, sizes, cells):
    warm = ", ".join(format_duration(cell[1]) for cell in cells)
    peaks = ", ".join(f"{cell[2]:.0f}" for cell in cells)
    size = f"{', '.join(f'{n:,}' for n in sizes)} {unit}" if unit else ""
    print(f"| {name} | {size} | {format_duration(cells[0][0])} | {warm} | {peaks} |", flush=True)


def main(text=""):
    """Time the rows whose call or command contains ``text``."""
    print("| Call | n | Cold, smallest n | Warm | Peak MB |\n|---|---|--:|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for call, unit, sizes, setup, peer in (row for row in FUNCTIONS if text in row[0]):
            name = call.removeprefix("r = ").removesuffix(LAZY)
            for label, code in {f"`{name}`": call, "its peer, `KMeans(2)`": peer}.items():
                if code:
                    cells = [measure_function(code, setup, n, directory) for n in sizes]
                    print_row(label, unit, sizes, cells)
        for command, unit, sizes in (row for row in COMMANDS if text in row[0]):
            cells = list(measure_command(command, sizes, directory))
            print_row(f"`twomeans {command.format(n='n')}`", unit, sizes, cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
