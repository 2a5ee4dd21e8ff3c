"""A claim of the sources, and the registry of the checks that collect evidence on each."""

from collections.abc import Callable
from dataclasses import dataclass

from twomeans.paper.audit.context import AuditContext
from twomeans.paper.audit.evidence import CONDITIONAL, REFUTED, Evidence, Verdict

type CheckFunction = Callable[[AuditContext], Evidence]


@dataclass(frozen=True)
class Claim:
    """A statement of the paper or the slides, with its verdict.

    Attributes
    ----------
    source : str
        The document, and the location in it.
    statement : str
        The claim, paraphrased.
    verdict : str
        "proved", "confirmed", "conditional", "refuted" or "not checkable".
    evidence : str
        What was measured, and the correction if the claim fails.
    headline : str
        One line on a main finding; empty for any other claim.
    """

    source: str
    statement: str
    verdict: Verdict
    evidence: str
    headline: str = ""

    @property
    def fails(self) -> bool:
        """Whether the claim does not hold as printed."""
        return self.verdict in (CONDITIONAL, REFUTED)


@dataclass(frozen=True)
class Check:
    """A positive ``rank`` makes the claim a main finding if it fails; 1 is the most important."""

    source: str
    statement: str
    collect_evidence: CheckFunction
    rank: int = 0

    def build_claim(self, evidence: Evidence) -> Claim:
        verdict, headline = evidence.verdict, ""
        if self.rank and evidence.supports_correction:
            headline = evidence.headline
        elif self.rank and verdict == REFUTED:
            headline = f"Refuted: {self.statement}"
        return Claim(self.source, self.statement, verdict, evidence.text, headline)


class CheckRegistry(list[Check]):
    """The checks of one part of ``document``, in the order of its text."""

    def __init__(self, document: str = "paper") -> None:
        self.document = document

    def register(
        self, location: str, statement: str, rank: int = 0
    ) -> Callable[[CheckFunction], CheckFunction]:
        def register_function(function: CheckFunction) -> CheckFunction:
            self.append(Check(f"{self.document}, {location}", statement, function, rank))
            return function

        return register_function

    def add_uncheckable(self, location: str, statement: str, reason: str) -> None:
        self.register(location, statement)(lambda context: Evidence(reason, []))
