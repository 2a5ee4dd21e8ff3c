"""Table 1 of the paper, cell by cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from twomeans.display import Table
from twomeans.paper.audit.evidence import CONFIRMED, REFUTED, Close, Verdict
from twomeans.paper.table1 import Table1, table1
from twomeans.simulation import simulate
from twomeans_numeric.core import monte_carlo
from twomeans_numeric.core.types import FloatArray

METHODS = ("2-means", "fisher", "logistic")  # in the order of the table's columns
# In units of 0.0001: the Bayes rate, and each method's mean and standard deviation.
PRINTED: Mapping[tuple[str, int], Sequence[int]] = {
    ("IN", 1): (3085, 3837, 528, 3261, 127, 4256, 129),
    ("IN", 2): (1587, 1779, 299, 1710, 77, 1726, 90),
    ("IN", 3): (668, 720, 37, 744, 42, 812, 94),
    ("IN", 4): (228, 246, 13, 266, 24, 404, 121),
    ("IN", 5): (62, 68, 4, 78, 9, 167, 87),
    ("T", 1): (2593, 3689, 777, 2815, 162, 2828, 168),
    ("T", 2): (1151, 1457, 832, 1280, 101, 1329, 134),
    ("T", 3): (506, 610, 615, 578, 62, 680, 136),
    ("T", 4): (237, 305, 517, 280, 41, 406, 129),
    ("T", 5): (121, 142, 341, 139, 22, 234, 1),
    ("DN", 1): (2893, 4314, 156, 3054, 118, 3056, 117),
    ("DN", 2): (1333, 2947, 473, 1449, 68, 1473, 85),
    ("DN", 3): (478, 1008, 291, 542, 39, 637, 110),
    ("DN", 4): (132, 273, 65, 161, 17, 287, 111),
    ("DN", 5): (27, 70, 17, 35, 5, 92, 65),
    ("SN", 1): (2710, 4350, 475, 2883, 115, 2884, 116),
    ("SN", 2): (1120, 1513, 591, 1227, 60, 1257, 77),
    ("SN", 3): (342, 391, 135, 396, 32, 515, 117),
    ("SN", 4): (79, 90, 7, 97, 10, 197, 95),
    ("SN", 5): (13, 16, 2, 19, 3, 51, 43),
}
UNIT = 1e-4
PAPER_REPLICATES, TEST_SIZE = 1000, 10**5
REPLICATES = 2000
# A cell outside its interval is simulated again, since a short run can miss rare failed fits.
RETEST_REPLICATES = 30_000
FAMILYWISE_LEVEL = 1e-3
CRITICAL_VALUE = monte_carlo.compute_critical_value(
    FAMILYWISE_LEVEL, test_count=2 * len(METHODS) * len(PRINTED)
)


@dataclass(frozen=True)
class Cell:
    """A number in Table 1. ``low`` and ``high`` bound what a correct table could print."""

    model: str
    delta: int
    method: str
    statistic: str
    printed: float
    computed: float
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return CONFIRMED if require_agreement([self]).holds else REFUTED

    def __str__(self) -> str:
        digits = 6 if self.method == "bayes" else 3
        return (
            f"({self.model}) Δ = {self.delta}, {self.method} {self.statistic}: {self.printed:.4f} "
            f"is printed for {self.computed:.{digits}f}"
        )


def require_agreement(cells: Sequence[Cell]) -> Close:
    """The criterion that the printed number of each of ``cells`` lies within its bounds."""
    printed, low, high = np.reshape([(c.printed, c.low, c.high) for c in cells], (-1, 3)).T
    return Close(printed, (low + high) / 2, rtol=0, atol=(high - low) / 2)


def _build_cell(
    model: str, delta: int, method: str, statistic: str, column: int, interval: monte_carlo.Interval
) -> Cell:
    """The cell in ``column`` of a row, with ``interval`` widened by the printed rounding."""
    printed = round(PRINTED[model, delta][column] * UNIT, 4)
    low, high = max(interval.low - UNIT / 2, 0), interval.high + UNIT / 2
    return Cell(model, delta, method, statistic, printed, interval.estimate, low, high)


def build_method_cells(model: str, delta: int, method: str, error_rates: FloatArray) -> list[Cell]:
    """The mean and SD cells of ``method``, with bounds from its simulated ``error_rates``."""
    mean, sd = monte_carlo.predict_mean_and_sd(
        error_rates, PAPER_REPLICATES, TEST_SIZE, CRITICAL_VALUE
    )
    column = 1 + 2 * METHODS.index(method)
    return [
        _build_cell(model, delta, method, "mean", column, mean),
        _build_cell(model, delta, method, "SD", column + 1, sd),
    ]


def iterate_cells(simulated: Table1, seed: int) -> Iterator[Cell]:
    """Every cell of the table, judged by ``simulated``; ``seed`` is that of the retests."""
    for (model, delta), row in simulated.simulations.items():
        exact = row.bayes_error_rate
        yield _build_cell(model, delta, "bayes", "rate", 0, monte_carlo.Interval(*[exact] * 3))
        for method in METHODS:
            cells = build_method_cells(model, delta, method, row[method].error_rates)
            if not require_agreement(cells).holds:
                settings = {key: row.settings[key] for key in ("delta", "p", "sampling", "optimum")}
                retest = simulate(
                    model, 100, RETEST_REPLICATES, methods=method, seed=seed, **settings
                )
                cells = build_method_cells(model, delta, method, retest[method].error_rates)
            yield from cells


@dataclass(frozen=True)
class TableAudit:
    """The simulation of Table 1, and a verdict on each of its cells."""

    simulated: Table1
    cells: Sequence[Cell]

    @property
    def flagged(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.verdict != CONFIRMED]

    def table(self) -> Table:
        columns = ("model", "delta", "method", "statistic", "printed", "computed", "low", "high")
        rows = [[*(getattr(cell, name) for name in columns), cell.verdict] for cell in self.cells]
        title = "Table 1, cell by cell; low and high bound what a correct table could print"
        return Table(title, (*columns, "verdict"), rows, digits=4)


def audit_table(seed: int) -> TableAudit:
    simulated = table1(REPLICATES, seed)
    return TableAudit(simulated, list(iterate_cells(simulated, seed)))
