"""What the cells of Table 1 tend to as n grows."""

from twomeans.analysis import analyze
from twomeans.display import Table
from twomeans.mixtures import GeneralMixture, resolve_general_mixture
from twomeans.paper.table1 import DIMENSION, ROWS
from twomeans_numeric.problems.supervised_limits import compute_limiting_error_rate


def compute_table1_limits() -> Table:
    """Return each row's Bayes rate, and the error rate of each method's population rule."""
    rows = []
    for name, delta in ROWS:
        model = GeneralMixture.from_paper(name, delta, DIMENSION)
        result, exact = analyze(model), resolve_general_mixture(model)
        supervised = [compute_limiting_error_rate(exact, rule) for rule in ("fisher", "logistic")]
        rows.append([name, delta, result.bayes_error_rate, result.error_rate, *supervised])
    columns = ("model", "Δ", "Bayes", "2-means", "Fisher", "logistic")
    return Table(f"Table 1 as n grows: error rates at p = {DIMENSION}", columns, rows, 5)
