"""The audit as a whole."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from twomeans.display import Table, Tabular
from twomeans.paper.audit import (
    efficiency,
    empirical,
    influence,
    optimality,
    procedure,
    shapes,
    slides,
)
from twomeans.paper.audit.claim import Claim
from twomeans.paper.audit.conjecture import STANDARD, WIDE, ConjectureSearch
from twomeans.paper.audit.context import AuditContext, ProgressCallback
from twomeans.paper.audit.evidence import VERDICTS, Verdict
from twomeans.paper.audit.table import TableAudit
from twomeans_numeric.core import validation

CHECK_MODULES = (procedure, optimality, influence, shapes, efficiency, empirical, slides)
CHECKS = [check for module in CHECK_MODULES for check in module.CHECKS]


@dataclass(frozen=True, repr=False)
class Audit(Tabular):
    """A verdict on each claim, as `audit` returns it.

    Attributes
    ----------
    seed : int
        The seed of the simulations.
    claims : sequence of Claim
        All claims, in the order of the paper and then of the slides.
    findings : sequence of Claim
        The main claims that fail, most important first.
    table1 : TableAudit
        The simulation of Table 1, and a verdict on each cell.
    conjecture : ConjectureSearch
        The search for counterexamples to Conjecture 1.
    """

    seed: int
    claims: Sequence[Claim]
    findings: Sequence[Claim]
    table1: TableAudit
    conjecture: ConjectureSearch

    def counts(self) -> dict[Verdict, int]:
        """The number of claims with each verdict."""
        return {v: sum(claim.verdict == v for claim in self.claims) for v in VERDICTS}

    def table(self) -> Table:
        """The verdict, source and statement of each claim."""
        totals = ", ".join(f"{count} {verdict}" for verdict, count in self.counts().items())
        rows = [(claim.verdict, claim.source, claim.statement) for claim in self.claims]
        return Table(f"{len(rows)} claims: {totals}", ("verdict", "source", "statement"), rows)

    def cells_table(self) -> Table:
        """Every number in Table 1, with its verdict."""
        return self.table1.table()

    def as_dict(self) -> dict[str, Any]:
        """The whole audit as JSON-compatible values."""
        return {
            "seed": self.seed,
            "counts": self.counts(),
            "findings": [asdict(claim) for claim in self.findings],
            "claims": [asdict(claim) for claim in self.claims],
            "cells": [asdict(cell) | {"verdict": cell.verdict} for cell in self.table1.cells],
            "conjecture": self.conjecture.as_dict(),
        }


def audit(
    seed: int = 0, progress: ProgressCallback = lambda done, total: None, *, wide: bool = False
) -> Audit:
    """Check every claim of the paper and the slides.

    Parameters
    ----------
    seed : int, default=0
        The seed of the simulations.
    progress : callable, optional
        Called as ``progress(done, total)`` after each step.
    wide : bool, default=False
        Search a larger region for counterexamples to Conjecture 1, which takes minutes.

    Returns
    -------
    Audit
        The verdicts and their evidence.
    """
    seed, region = validation.validate_integer("seed", seed, 0, 2**120), WIDE if wide else STANDARD
    claims: list[Claim] = []
    search_steps = 0.0

    def report_progress(done: float = 0, total: float = 0) -> None:
        nonlocal search_steps
        search_steps = max(search_steps, done)
        progress(len(claims) + search_steps, len(CHECKS) + len(region.models))

    context = AuditContext(seed, region, report_progress)
    # The slides repeat claims of the paper, which share a check function.
    collect_once = cache(lambda collect_evidence: collect_evidence(context))
    for check in CHECKS:
        claims.append(check.build_claim(collect_once(check.collect_evidence)))
        report_progress()
    ranked = sorted(zip(CHECKS, claims, strict=True), key=lambda pair: pair[0].rank)
    findings = [claim for _, claim in ranked if claim.headline]
    return Audit(seed, claims, findings, context.table, context.conjecture)
