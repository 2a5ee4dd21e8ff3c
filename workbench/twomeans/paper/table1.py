"""Table 1 of Ruwet and Haesbroeck, "Classification performance resulting from a 2-means"."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import TypedDict

from twomeans.display import Table, Tabular
from twomeans.resolve import resolve_penalty
from twomeans.simulation_results import Simulation, build_simulation
from twomeans_numeric.core import validation
from twomeans_numeric.simulation.design import build_design, build_paper_model, validate_threads
from twomeans_numeric.simulation.experiment import METHODS, Progress, run_experiments
from twomeans_numeric.simulation.populations import PAPER_MODELS

ROWS = tuple(product(PAPER_MODELS, range(1, 6)))  # the model and Δ
SAMPLE_SIZE, DIMENSION = 100, 5


class Table1Cell(TypedDict):
    model: str
    delta: int
    method: str
    mean: float
    sd: float
    se: float


class Table1(Tabular, list[Table1Cell]):
    """The result of ``table1``: a list with one mapping for each cell.

    Parameters
    ----------
    simulations : mapping of (str, int) to Simulation
        The simulation of each row, by model and Δ. It is kept as the attribute ``simulations``.

    Examples
    --------
    >>> import twomeans as tm
    >>> cells = tm.table1(replicates=10)
    >>> list(cells[0])
    ['model', 'delta', 'method', 'mean', 'sd', 'se']
    >>> cells.simulations["T", 3]["fisher"].error_rates.shape
    (10,)
    """

    def __init__(self, simulations: Mapping[tuple[str, int], Simulation]) -> None:
        self.simulations = simulations
        for (model, delta), row in simulations.items():
            cells = {"bayes": (row.bayes_error_rate, 0.0, 0.0)}
            cells |= {name: (row[name].mean, row[name].sd, row[name].se) for name in row}
            self.extend(
                Table1Cell(model=model, delta=delta, method=name, mean=mean, sd=sd, se=se)
                for name, (mean, sd, se) in cells.items()
            )

    def table(self) -> Table:
        """Build the table that ``print`` and notebooks show.

        Returns
        -------
        Table
            The paper's layout, with a further column for the fraction of separable samples.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.table1(replicates=10).table().rows[2][:3]
        ['IN', 3, '0.0668']
        """
        rows = [
            [
                model,
                delta,
                f"{row.bayes_error_rate:.4f}",
                *(f"{row[name].mean:.4f} ({row[name].sd:.4f})" for name in METHODS),
                f"{row.separable:6.1%}",
            ]
            for (model, delta), row in self.simulations.items()
        ]
        title = "Table 1: mean error rate (SD) over {replicates:,} samples, n={n}, p={p}"
        columns = ("model", "delta", "Bayes", "2-means", "Fisher", "logistic", "separable")
        return Table(title.format_map(self.simulations[ROWS[0]].settings), columns, rows)


def table1(
    replicates: int = 1000,
    seed: int = 0,
    *,
    optimum: str = "local",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Table1:
    """Simulate Table 1 of the paper.

    Each sample has two groups of 50 rows in 5 dimensions. The rows of the table are independent.

    Parameters
    ----------
    replicates : int, default 1000
        The number of samples for each row.
    seed : int, default 0
        The seed of all random numbers.
    optimum : {"local", "global"}, default "local"
        "local" is Hartigan-Wong from one random start, which reproduces the paper's numbers.
    threads : int, optional
        The number of workers, as in ``simulate``.
    progress : callable, optional
        Called with the number of completed replicates and their total, over all rows.

    Returns
    -------
    Table1
        One mapping for each cell, with the keys "model", "delta", "method", "mean", "sd" and "se".
        The cells of the method "bayes" are exact.

    Examples
    --------
    >>> import twomeans as tm
    >>> cell = tm.table1(replicates=100)[9]
    >>> cell["model"], cell["delta"], cell["method"], round(cell["mean"], 2)
    ('IN', 3, '2-means', 0.07)
    """
    seed = validation.validate_integer("seed", seed, 0, 2**120)
    designs = [
        build_design(
            build_paper_model(model, delta, DIMENSION),
            SAMPLE_SIZE,
            replicates,
            load_penalty=partial(resolve_penalty, "means"),
            optimum=optimum,
            sampling="fixed",
            seed=seed * len(ROWS) + index,
        )
        for index, (model, delta) in enumerate(ROWS)
    ]
    experiments = [design.experiment for design in designs]
    results = run_experiments(experiments, validate_threads(threads), progress)
    simulations = map(build_simulation, designs, results, strict=True)
    return Table1(dict(zip(ROWS, simulations, strict=True)))
