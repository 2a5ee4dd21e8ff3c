"""The report's section of numbers that ball arithmetic proves."""

import math
from decimal import Decimal
from fractions import Fraction

from twomeans.comparison import COMPETITORS, get_method_label
from twomeans.crossings import find_crossings
from twomeans.display import Table, format_cell
from twomeans.paper.audit.optimality import COUNTEREXAMPLE_FAMILY
from twomeans.paper.report.document import Document, Section
from twomeans.resolve import resolve_family
from twomeans_numeric.certification.balls import get_bounds
from twomeans_numeric.certification.line_optimum import ScaleComponent, certify_line_optimum

DIGITS = 24
INTERVAL = Fraction(1, 16), Fraction(32)
COUNTEREXAMPLE_DELTA = 2


def _format_outward(low: Fraction, high: Fraction) -> list[str]:
    ends = math.floor(low * 10**DIGITS), math.ceil(high * 10**DIGITS)
    return [f"{Decimal(f'{end}e-{DIGITS}'):f}" for end in ends]


def build_crossings_table() -> Table:
    rows = [
        (get_method_label(versus), p, *(format_cell(end, DIGITS + 4) for end in (c.lower, c.upper)))
        for p in (1, 2)
        for versus in COMPETITORS
        for c in find_crossings(p, versus, INTERVAL, DIGITS)
    ]
    title = f"Every Δ from {INTERVAL[0]} to {INTERVAL[1]} at which ARCE is 1, for normal groups"
    return Table(title, ("against", "p", "lower bound", "upper bound"), rows)


def build_counterexample_table() -> Table:
    weight, scale = resolve_family(COUNTEREXAMPLE_FAMILY).parameters
    components = ScaleComponent(1 - weight, Fraction(1)), ScaleComponent(weight, scale)
    optimum = certify_line_optimum(Fraction(COUNTEREXAMPLE_DELTA, 2), components, DIGITS + 6)
    balls = {
        "first centre": optimum.centers[0],
        "second centre": optimum.centers[1],
        "objective": optimum.objective,
        "objective of the symmetric pair": optimum.symmetric_objective,
        "error rate": optimum.error_rate,
        "Bayes error rate": optimum.bayes_error_rate,
    }
    rows = [(name, *_format_outward(*get_bounds(ball))) for name, ball in balls.items()]
    title = (
        f"The global optimum of 2-means for {COUNTEREXAMPLE_FAMILY} groups at "
        f"Δ = {COUNTEREXAMPLE_DELTA}, p = 1"
    )
    return Table(title, ("quantity", "lower bound", "upper bound"), rows)


def build_certified_results(report: Document) -> Section:
    crossings, counterexample = build_crossings_table(), build_counterexample_table()
    report.files["data/certified-crossings.csv"] = crossings.format_csv()
    report.files["data/certified-counterexample.csv"] = counterexample.format_csv()
    return Section(
        "Certified results",
        [
            "The bounds in this section, and the numbers marked as certified elsewhere, are proved "
            "by running the generated source in ball arithmetic. Every other number rests on error "
            "estimates or on the agreement of two precisions, which is evidence and not proof.",
            "Each pair of bounds holds exactly one crossing, and the interval holds no other.",
            crossings,
            "Proposition 1's counterexample is a claim about every pair of centres. The best "
            "pairs are the means of the two half-lines whose between-variance is greatest. All "
            "stationary points of that variance in a finite range are enclosed, and the "
            "Cauchy-Schwarz inequality bounds it outside. Only the mirror image ties.",
            counterexample,
        ],
    )
