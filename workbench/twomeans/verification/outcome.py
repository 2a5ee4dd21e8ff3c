"""The results of the checks, by check and by generated function.

Pickles name these classes and their fields, which are also the keys of the JSON output.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from twomeans.display import Table, Tabular
from twomeans.verification.comparison import Check, create_context
from twomeans.verification.coverage import Inventory, record_calls
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.reference import QuadratureError


@dataclass(frozen=True)
class Error:
    """The worst relative error over a domain, and its tolerance."""

    worst: float
    budget: float

    @property
    def ok(self) -> bool:
        return self.worst <= self.budget

    @property
    def digits(self) -> int:
        """The significant digits that agree, of those required."""
        return math.floor(-math.log10(min(max(self.worst, self.budget), 1)) + 1e-9)

    def __str__(self) -> str:
        worst = f"{self.worst:.1e}" if self.worst else "0"
        return f"{worst} {'≤' if self.ok else '>'} {self.budget:.0e}"


@dataclass(frozen=True)
class Outcome:
    """One check. Its errors are None if it had nothing to compare."""

    subject: str
    domain: str
    rounding: Error | None
    derivation: Error | None
    functions: tuple[str, ...]  # the generated ones that it called
    misses: tuple[str, ...]
    absent: tuple[str, ...]  # why some results were not compared

    @property
    def result(self) -> str:
        if self.misses:
            return "MISS"
        if self.absent:
            return "in part" if self.derivation else "not compared"
        return "ok"


def run_check(check: Check, inventory: Inventory, *, allow_unavailable: bool = False) -> Outcome:
    """Run ``check``. An unavailable result counts as a miss unless ``allow_unavailable``."""
    ctx = create_context(check.required_digits + 60)
    budgets = {
        "rounding": check.rounding_budget,
        "derivation": float(f"1e-{check.required_digits}"),
    }
    errors: dict[str, list[Error]] = {kind: [] for kind in budgets}
    misses: list[str] = []
    unavailable = [] if allow_unavailable else misses
    with record_calls(inventory) as called:
        try:
            for item in check.compare():
                if isinstance(item, ValueError):
                    unavailable.append(str(item))
                    continue
                for kind, worst in item.compute_errors(ctx).items():
                    errors[kind].append(measured := Error(float(worst), budgets[kind]))
                    if not measured.ok:
                        misses.append(f"{item.quantity}: {kind} error {measured}")
        except QuadratureError as error:
            unavailable.append(f"{check.subject} ({check.domain}): {error}")
        except (ArithmeticError, PrecisionError) as error:
            misses.append(f"not confirmed: {error}")
        except ValueError as error:
            unavailable.append(str(error))
    return Outcome(
        check.subject,
        check.domain,
        _select_worst_error(errors["rounding"]),
        _select_worst_error(errors["derivation"]),
        tuple(sorted(called)),
        tuple(dict.fromkeys(misses)),
        tuple(dict.fromkeys(unavailable if allow_unavailable else ())),
    )


def _select_worst_error(errors: Iterable[Error | None]) -> Error | None:
    return max(filter(None, errors), key=lambda error: error.worst / error.budget, default=None)


@dataclass(frozen=True)
class Row:
    """One generated function, over the checks that called it.

    ``derivation`` and ``domain`` come from those that require the most digits, and
    ``coarse_derivation`` from the rest.
    """

    function: str
    rounding: Error | None
    derivation: Error | None
    coarse_derivation: Error | None
    domain: str
    ok: bool

    @classmethod
    def from_outcomes(cls, function: str, outcomes: Sequence[Outcome]) -> Row:
        callers = [outcome for outcome in outcomes if function in outcome.functions]
        measured = [(o.derivation, o.domain) for o in callers if o.derivation]
        if not measured:
            return cls(function, None, None, None, "no check calls it", False)
        strictest, domain = min(measured, key=lambda pair: (pair[0].budget, -pair[0].worst))
        return cls(
            function,
            _select_worst_error(outcome.rounding for outcome in callers),
            strictest,
            _select_worst_error(error for error, _ in measured if error.budget > strictest.budget),
            domain,
            not any(outcome.misses for outcome in callers),
        )


def _format_errors(*errors: Error | None) -> list[str]:
    return [str(error or "") for error in errors]


@dataclass(frozen=True, repr=False)
class Verification(Tabular):
    """The result of :func:`verify`. It displays as ``table()``.

    Attributes
    ----------
    digits : int
        The digits to which the reference had to agree.
    functions : tuple of Row
        The worst errors of each generated function.
    checks : tuple of Outcome
        The worst errors of each check.
    misses : list of str
        Each comparison that exceeded its budget, and each function that no check called.
    ok : bool
        Whether ``misses`` is empty.

    Examples
    --------
    >>> from twomeans.verification import verify
    >>> result = verify(20, only="penalty medoids")
    >>> result.ok, result.checks[0].derivation.digits
    (True, 20)
    """

    digits: int
    functions: tuple[Row, ...]
    checks: tuple[Outcome, ...]

    @property
    def misses(self) -> list[str]:
        failed = [f"{c.subject} ({c.domain}): {miss}" for c in self.checks for miss in c.misses]
        uncovered = [row for row in self.functions if row.derivation is None]
        return failed + [f"{row.function}: {row.domain}" for row in uncovered]

    @property
    def ok(self) -> bool:
        return not self.misses

    def table(self) -> Table:
        """Tabulate the worst errors by generated function.

        Returns
        -------
        Table
            One row for each generated function.

        Examples
        --------
        >>> from twomeans.verification import verify
        >>> verify(20, only="penalty medoids").table().rows[0][:2]
        ('penalties.medoids.compute_value', 'ok')
        """
        columns = ("function", "result", "rounding", "derivation", "at fewer digits", "domain")
        rows = [
            (
                row.function,
                "ok" if row.ok else "MISS",
                *_format_errors(row.rounding, row.derivation, row.coarse_derivation),
                row.domain,
            )
            for row in self.functions
        ]
        return Table("Worst relative error and budget of each generated function", columns, rows)

    def checks_table(self) -> Table:
        """Tabulate the agreed digits and the worst errors by check.

        Returns
        -------
        Table
            One row for each check.

        Examples
        --------
        >>> from twomeans.verification import verify
        >>> verify(20, only="penalty medoids").checks_table().rows[0][:3]
        ('penalty medoids', 'ok', 20)
        """
        rows = [
            (
                check.subject,
                check.result,
                check.derivation and check.derivation.digits,
                *_format_errors(check.rounding, check.derivation),
                check.domain,
            )
            for check in self.checks
        ]
        columns = ("check", "result", "digits", "rounding", "derivation", "domain")
        return Table("Digits agreed, worst relative error and budget of each check", columns, rows)

    def summary(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            The number of functions within their budgets, and the digits agreed.

        Examples
        --------
        >>> from twomeans.verification import verify
        >>> verify(20, only="penalty medoids").summary().split(". ")[1]
        'The reference agrees to 20 digits in 1 check.'
        """
        passed = sum(row.ok for row in self.functions)
        text = (
            f"{'Verified' if self.ok else 'Failed'}: {passed} of {len(self.functions)} generated "
            "functions are within their budgets."
        )
        digit_counts = Counter(
            c.derivation.digits for c in self.checks if c.derivation and not c.misses
        )
        parts = [
            f"to {n} digits in {digit_counts[n]} check{'s' * (digit_counts[n] > 1)}"
            for n in sorted(digit_counts, reverse=True)
        ]
        text += f" The reference agrees {' and '.join(parts) or 'in no check'}."
        incomplete = sum(bool(check.absent) for check in self.checks)
        return text + f" Checks with results that were not compared: {incomplete}." * bool(
            incomplete
        )
