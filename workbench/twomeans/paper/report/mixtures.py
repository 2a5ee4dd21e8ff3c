"""The report's section on general mixtures."""

import numpy as np

from twomeans.paper.report.document import Document, Section
from twomeans.paper.table1_limits import compute_table1_limits
from twomeans.symbolic import derivation


def build_general_mixtures(report: Document) -> Section:
    table = compute_table1_limits()
    report.files["data/table-1-limits.csv"] = table.format_csv()
    excesses = np.diff(np.array([row[2:4] for row in table.rows], float))
    name, delta, bayes, rate, *_ = table.rows[int(excesses.argmax())]
    return Section(
        "The limits of Table 1",
        [
            "Table 1 simulates samples of 100 rows. As n grows, each cell tends to the error rate "
            "of the method's population rule, which is computed here without simulation. For "
            f"2-means that is the global optimum. Its largest excess is under ({name}) at "
            f"Δ = {delta}, where it tends to {rate:.4f} against the Bayes rate {bayes:.4f}.",
            table,
            derivation("mixtures"),
        ],
    )
