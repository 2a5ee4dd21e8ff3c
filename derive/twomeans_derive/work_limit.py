"""The bound on the work of a whole derivation."""

from collections.abc import Callable

from twomeans_derive.errors import FormulaError
from twomeans_derive.formulas.budget import try_within_budget

# About half a minute. Trimming with a piecewise penalty and symbolic constants needs half of it.
MAX_CALLS = 50_000_000
_ADVICE = "; give p and the constants as numbers, or use tm.analyze for the value"


def run_with_call_limit[Result](
    subject: str, derive: Callable[[], Result], max_calls: int | None = None
) -> Result:
    """Return the result of ``derive``, or raise ``FormulaError`` after ``max_calls`` calls."""
    advice = "" if max_calls else _ADVICE
    max_calls = max_calls or MAX_CALLS

    def capture_outcome() -> tuple[Result] | Exception:
        try:
            return (derive(),)
        except Exception as error:
            return error

    outcome = try_within_budget(capture_outcome, max_calls)
    if outcome is None:
        raise FormulaError(
            f"deriving {subject} exceeds the limit of {max_calls:,} function calls{advice}"
        )
    if isinstance(outcome, Exception):
        raise outcome
    return outcome[0]
