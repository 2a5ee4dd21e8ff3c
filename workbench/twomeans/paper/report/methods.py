"""The report's section on all methods: what assumptions and labels are worth."""

import numpy as np

from twomeans.curves import arce
from twomeans.display import Table
from twomeans.paper.report.document import Document, Section
from twomeans.paper.report.sections import add_named_figure, add_table
from twomeans.symbolic import derivation

DELTAS = (1, 1.5, 2, 3, 4, 5, 6)
DIMENSIONS = (1, 2, 10)


def build_equivalence_table() -> Table:
    """Return how many unlabelled rows give the expected error rate of one labelled row."""
    columns = {
        f"2-means, p = {p}": arce(DELTAS, p, "2-means", method="nearest-centroid")
        for p in DIMENSIONS
    }
    # Both rules are affine equivariant, so their ratio does not depend on p.
    columns["tied mixture, any p"] = arce(DELTAS, 2, "gaussian-mixture(tied)", method="fisher")
    rows = np.transpose([DELTAS, *columns.values()]).tolist()
    title = (
        "Unlabelled rows that equal one labelled row: 2-means against nearest centroid, and the "
        "tied Gaussian mixture against Fisher's rule"
    )
    return Table(title, ("Δ", *columns), rows, 4)


def build_method_comparison(report: Document) -> Section:
    return Section(
        "Assumptions, not the absence of labels",
        [
            "2-means assumes spherical groups of equal weight, where Fisher's rule estimates the "
            "covariance and the priors. Nearest centroid makes the same assumptions and uses the "
            "labels. Under normal groups it has the smaller A-Loss at every Δ and p, as the "
            "derivation below proves. So 2-means overtakes Fisher's rule by its assumptions, and "
            "not by being unsupervised.",
            add_named_figure(report, "methods"),
            "The expected excess error rate is A-Loss over n, so a ratio of losses is a ratio of "
            "sample sizes. Labels are worth much for close groups, and little for distant ones.",
            add_table(report, "equivalent-rows", build_equivalence_table()),
            derivation("dominance"),
        ],
    )
