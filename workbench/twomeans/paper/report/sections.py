"""What the report says. Every number and verdict in it is computed here."""

import re

import numpy as np
from matplotlib.figure import Figure

from twomeans.analysis import analyze
from twomeans.clusters import NormalMixture
from twomeans.comparison import Comparison, Setting, compare_methods, get_method_label
from twomeans.curves import a_loss
from twomeans.display import Table, Tabular
from twomeans.models import Mixture
from twomeans.paper.report.document import (
    BadgeList,
    Block,
    CollapsedBlock,
    Document,
    FigureBlock,
    Section,
)
from twomeans.plots.efficiency import draw_comparison
from twomeans.plots.influence import influence_curves
from twomeans.plots.paper import FIGURES
from twomeans.plots.style import FORMATS, apply_style, create_figure, render_figure
from twomeans.symbolic import derivation
from twomeans_derive.propositions import DERIVATIONS
from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS
lazy from twomeans.paper.audit import Audit
lazy from twomeans.verification import Verification

# These derivations are in other sections.
EXTENSIONS = ("dominance", "trimmed", "clusters", "mixtures")


def _add_figure(report: Document, name: str, caption: str, figure: Figure) -> FigureBlock:
    report.files |= {f"figures/{name}.{kind}": render_figure(figure, kind) for kind in FORMATS}
    return FigureBlock(name, caption)


def add_named_figure(report: Document, name: str) -> FigureBlock:
    number = f"{name.replace('figure-', 'Figure ')}. " if name.startswith("figure-") else ""
    return _add_figure(report, name, number + FIGURES[name].caption, FIGURES[name].draw_figure())


def add_table(report: Document, name: str, table: Table) -> Table:
    report.files[f"data/{name}.csv"] = table.format_csv()
    return table


def _add_curves(report: Document, name: str, comparison: Comparison, stride: int) -> list[Block]:
    report.files[f"data/{name}.csv"] = comparison.format_csv()
    table = comparison.table()
    blocks: list[Block] = [Table(table.title, table.columns, table.rows[::stride], 6)]
    rows = [
        # The CSV file would show the midpoint's digits beyond the enclosure.
        (get_method_label(method), float(f"{float(crossing):.8g}"), crossing.certified)
        for method, crossing in comparison.find_crossings(digits=9)
    ]
    if rows:
        crossings = Table("Where ARCE passes 1", ("against", "Δ", "certified"), rows, 8)
        blocks.append(add_table(report, f"{name}-crossings", crossings))
    return blocks + [f"Left empty: {reason}." for reason in comparison.reasons]


def build_efficiency(report: Document) -> Section:
    normal = compare_methods(Setting(), [f"{step}/10" for step in range(10, 101)])
    rows = []
    for family in ("normal", "student(10)", "student(5)", "student(3)", "student(2)"):
        row: list[str | float | None] = [family]
        for penalty, trim in (("means", 0), ("huber(1.5)", 0), ("medoids", 0), ("means", "0.1")):
            row.append(_try_loss(Setting(family=family, penalty=penalty, trim=trim), "2-means"))
        rows.append([*row, *(_try_loss(Setting(family=family), m) for m in ("fisher", "logistic"))])
    headers = ("groups", "2-means", "huber(1.5)", "2-medoids", "trim 0.1", "Fisher", "logistic")
    return Section(
        "Efficiency",
        [
            "A-Loss is the limit of n times the expected excess of a rule's error rate over the "
            "Bayes rate. ARCE is a competitor's A-Loss over that of 2-means. Group sizes are "
            "random, and the competitors estimate the priors, as in Efron (1975).",
            add_named_figure(report, "figure-5"),
            *_add_curves(report, "curves", normal, 10),
            add_named_figure(report, "convergence"),
            "Which rule wins under heavy tails? The least entry of each row. An empty cell means "
            "that a moment which the loss needs is infinite.",
            add_table(report, "heavy-tails", Table("A-Loss at Δ = 3, p = 2", headers, rows, 4)),
            add_named_figure(report, "tradeoff"),
        ],
    )


def _try_loss(setting: Setting, method: str) -> float | None:
    try:
        return float(setting.evaluate_curve(a_loss, 3, method))
    except NONEXISTENCE_ERRORS:
        return None


def build_influence_figures(report: Document) -> Section:
    names = [*(f"figure-{number}" for number in range(1, 5)), "slides"]
    intro = (
        "The figures of the sources, at their captions' parameters. Where a caption says only "
        "that a parameter varies, the values are ours."
    )
    return Section(
        "Influence functions", [intro, *(add_named_figure(report, name) for name in names)]
    )


def build_derivations() -> Section:
    intro = (
        "SymPy takes each step from the definitions, with the penalty Ω, the generator g and the "
        "dimension p as symbols. A printed formula enters only to be compared with the result."
    )
    names = [name for name in DERIVATIONS if name not in EXTENSIONS]
    return Section("Derivations", [intro, *map(derivation, names)])


def build_extensions() -> Section:
    trimmed = analyze(Mixture(4, 2), trim="0.1")
    clusters = analyze(NormalMixture([[-3], [0], [4]], ["0.3", "0.3", "0.4"]))
    return Section(
        "Trimming and k clusters",
        [
            "The slides end by asking for the error rate of trimmed 2-means, and the paper by "
            "noting that no solution is known for more than two clusters. The moving-boundary "
            "rule that gives M answers both. An example follows each derivation.",
            derivation("trimmed"),
            trimmed.table(),
            derivation("clusters"),
            clusters.table(),
        ],
    )


def build_custom_model(report: Document, setting: Setting, result: Tabular) -> Section:
    """The user's own penalty, family and trimming."""
    sigma = validation.validate_positive("sigma", setting.sigma)
    blocks: list[Block] = [result.table()]
    try:
        comparison = compare_methods(setting, [sigma * step / 5 for step in range(5, 41)])
        caption = f"A-Loss and ARCE of {setting.method_label}."
        blocks += [_add_figure(report, "chosen", caption, draw_comparison(comparison))]
        blocks += _add_curves(report, "chosen", comparison, 5)
        with apply_style():
            figure = create_figure(2)
            for index, pi1 in enumerate(("0.4", "0.5"), 1):
                models = [setting.build_model(separation, pi1) for separation in (3, 4, 5)]
                ax = figure.add_subplot(1, 2, index, title=f"π₁ = {pi1}")
                influence_curves(models, ax, penalty=setting.penalty, trim=setting.trim)
        caption = f"The influence on the error rate of {setting.method_label}, along the axis."
        blocks.append(_add_figure(report, "chosen-influence", caption, figure))
    except NONEXISTENCE_ERRORS as reason:
        blocks.append(f"Left out: {reason}.")
    names = ["matrix", "influence", "proposition-3", "proposition-4"]
    names += ["trimmed"] * bool(validation.parse_fraction("trim", setting.trim))
    proofs = [derivation(n, setting.penalty, setting.family) for n in names]
    blocks.append(
        CollapsedBlock("The derivations, with this penalty and family written in", proofs)
    )
    return Section(f"{setting.method_label} under {setting.model_label}", blocks)


def build_audit(report: Document, audit_result: Audit) -> Section:
    def list_claims(title: str, verdicts: tuple[str, ...]) -> BadgeList:
        claims = (claim for claim in audit_result.claims if claim.verdict in verdicts)
        items = [
            (c.verdict, f"{_capitalize_first_letter(c.source)}: {c.statement}", c.evidence)
            for c in claims
        ]
        return BadgeList(title, items)

    rows = [(c.source, c.statement, c.verdict, c.evidence) for c in audit_result.claims]
    add_table(report, "audit", Table("", ("source", "statement", "verdict", "evidence"), rows))
    return Section(
        "Audit",
        [
            "Each verdict is computed when the report is written. Our text of the paper is a "
            "manuscript, from which the journal version may differ, and of its figures we have "
            "only captions and axis ticks.",
            list_claims("Refuted as printed", ("refuted",)),
            list_claims("True under an added condition", ("conditional",)),
            CollapsedBlock(
                "The claims that hold, and those that cannot be checked",
                [
                    list_claims(
                        "Proved symbolically, or confirmed numerically", ("proved", "confirmed")
                    ),
                    list_claims("Not checkable from the text", ("not checkable",)),
                ],
            ),
            CollapsedBlock(
                "Table 1, cell by cell", [add_table(report, "table-1", audit_result.cells_table())]
            ),
            CollapsedBlock(
                "The search for Conjecture 1",
                [
                    audit_result.conjecture.summary(),
                    add_table(report, "conjecture", audit_result.conjecture.table()),
                ],
            ),
        ],
    )


def build_accuracy(
    report: Document, verifications: list[Verification], stale_files: list[str]
) -> Section:
    blocks: list[Block] = [
        "Each generated function is compared three ways: its float64 result; the same source run "
        "on multiple-precision numbers, which isolates rounding; and a reference that never uses "
        "M but solves the contaminated problem, which isolates errors of derivation.",
        f"The installed code differs from what the derivations give in {', '.join(stale_files)}."
        if stale_files
        else "The code that was checked is, byte for byte, what the derivations give.",
    ]
    for name, verification in zip(("accuracy", "chosen-accuracy"), verifications, strict=False):
        blocks += [verification.summary(), *(f"Miss: {miss}" for miss in verification.misses)]
        blocks += [
            verification.checks_table(),
            CollapsedBlock("By function", [add_table(report, name, verification.table())]),
        ]
    return Section("Accuracy", blocks)


def build_summary(
    audit_result: Audit, verifications: list[Verification], stale_files: list[str]
) -> Section:
    verdict_counts = ", ".join(
        f"{number} {verdict}" for verdict, number in audit_result.counts().items()
    )
    proved = [claim.source for claim in audit_result.claims if claim.verdict == "proved"]
    named = dict.fromkeys(re.findall(r"Proposition \d", " ".join(proved)))
    crossings = compare_methods(Setting(), np.linspace(1, 5, 9).tolist()).find_crossings(digits=9)
    overtakes = (
        f"{get_method_label(method)} at Δ = {float(delta):.4f}" for method, delta in crossings[::-1]
    )
    familiar = audit_result.conjecture.familiar
    on_axis = sum(outcome.margin >= 0 for outcome in familiar)
    ok = not stale_files and all(verification.ok for verification in verifications)
    holds = [
        ("proved", f"{' and '.join(named)} follow from the definitions,", "symbolically."),
        (
            "certified" if all(crossing.certified for _, crossing in crossings) else "computed",
            "2-means overtakes",
            f"{' and '.join(overtakes)}, for normal groups at p = 2.",
        ),
        (
            "evidence",
            "Conjecture 1 in the familiar cases.",
            f"No pair off the axis is better in {on_axis:,} of {len(familiar):,} models with "
            "normal groups, or with a convex penalty no steeper than x².",
        ),
        ("verified", "The generated code", "agrees with the definitions; see Accuracy.")
        if ok
        else ("failed", "The generated code", "failed a check; see Accuracy."),
    ]
    fails = [
        ("corrected" if c.verdict == "refuted" else "qualified", c.headline, f"({c.source})")
        for c in audit_result.findings
    ]
    return Section(
        "Summary",
        [
            f"{len(audit_result.claims)} claims were checked: {verdict_counts}.",
            BadgeList("What holds", holds),
            BadgeList("What does not hold as printed, and what holds instead", fails),
        ],
    )


def _capitalize_first_letter(text: str) -> str:
    return text[:1].upper() + text[1:]
