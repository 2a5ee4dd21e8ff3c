"""Evidence as data, and the one rule that takes it to a verdict."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Final, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from twomeans_derive.derivation import is_identically_zero
from twomeans_numeric.core.types import FloatArray

type Verdict = Literal["proved", "confirmed", "conditional", "refuted", "not checkable"]

PROVED: Final = "proved"
CONFIRMED: Final = "confirmed"
CONDITIONAL: Final = "conditional"
REFUTED: Final = "refuted"
NOT_CHECKABLE: Final = "not checkable"
VERDICTS: tuple[Verdict, ...] = (PROVED, CONFIRMED, CONDITIONAL, REFUTED, NOT_CHECKABLE)


@dataclass(frozen=True)
class _NumericCriterion:
    left: ArrayLike
    right: ArrayLike

    @property
    def is_empty(self) -> bool:
        return not (np.size(self.left) and np.size(self.right))

    @property
    def difference(self) -> FloatArray:
        difference = np.asarray(self.left, float) - np.asarray(self.right, float)
        if not np.isfinite(difference).all():
            raise ValueError(f"audit evidence must be finite; got {self}")
        return np.asarray(difference)


@dataclass(frozen=True)
class Close(_NumericCriterion):
    """Every entry of ``left`` is within ``atol + rtol * max|right|`` of that of ``right``."""

    rtol: float = 1e-6
    atol: float | FloatArray = 0

    @property
    def scale(self) -> float:
        return float(np.abs(np.asarray(self.right, float)).max())

    @property
    def relative_error(self) -> float:
        return float(np.abs(self.difference).max()) / self.scale

    @property
    def holds(self) -> bool:
        return bool((np.abs(self.difference) <= self.atol + self.rtol * self.scale).all())


@dataclass(frozen=True)
class Less(_NumericCriterion):
    """Every entry of ``left`` is less than that of ``right``."""

    @property
    def holds(self) -> bool:
        return bool((self.difference < 0).all())


@dataclass(frozen=True)
class Identical:
    """Two SymPy expressions, or two matrices of them, are equal by simplification."""

    left: sp.Expr | sp.Matrix
    right: sp.Expr | sp.Matrix
    is_empty = False

    @cached_property
    def holds(self) -> bool:
        return all(map(is_identically_zero, sp.Matrix([self.left - self.right])))


type Criterion = Close | Less | Identical


@dataclass(frozen=True)
class Evidence:
    """What a check measured. A check cannot state a verdict: it follows from the criteria.

    Attributes
    ----------
    summary
        The measurements, in words that are true whatever the verdict.
    required
        The claim is refuted if one of these fails.
    general
        Cases outside the condition that the claim may need. It is conditional if one fails.
    correction, headline, hand_proof
        The corrected claim, its one-line form, and an argument that no program has checked. They
        are shown only with the verdict that they explain, and never affect it.
    """

    summary: str
    required: Sequence[Criterion]
    general: Sequence[Criterion] = ()
    _: KW_ONLY
    correction: str = ""
    headline: str = ""
    hand_proof: str = ""

    @property
    def verdict(self) -> Verdict:
        if not all(criterion.is_empty or criterion.holds for criterion in self.required):
            return REFUTED
        if not self.required or any(c.is_empty for c in (*self.required, *self.general)):
            return NOT_CHECKABLE
        if not all(criterion.holds for criterion in self.general):
            return CONDITIONAL
        # An identity that needs a condition does not prove the unconditional claim.
        is_symbolic = any(isinstance(c, Identical) for c in self.general or self.required)
        return PROVED if is_symbolic else CONFIRMED

    @property
    def supports_correction(self) -> bool:
        return self.verdict == (CONDITIONAL if self.general else REFUTED)

    @property
    def text(self) -> str:
        if not self.supports_correction:
            return self.summary
        proof = self.hand_proof and f"Hand proof, not machine-checked: {self.hand_proof}"
        return " ".join(filter(None, (self.summary, self.correction, proof)))


def require_decreasing(values: ArrayLike) -> Less:
    """The criterion that ``values`` decrease strictly along their last axis."""
    return Less(np.diff(values), 0)


def compare_numbers(
    description: str, actual: ArrayLike, expected: ArrayLike, rtol: float = 1e-6
) -> Evidence:
    """The evidence of one numerical comparison."""
    criterion = Close(actual, expected, rtol)
    summary = f"{description}: the relative difference is {criterion.relative_error:.1g}."
    return Evidence(summary, [criterion])


def format_numbers(values: ArrayLike, digits: int = 3) -> str:
    # Adding 0 turns a negative zero into zero.
    return ", ".join(f"{float(value) + 0:.{digits}g}" for value in np.ravel(values))
