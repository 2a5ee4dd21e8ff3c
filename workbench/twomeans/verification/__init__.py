"""Every generated function, three ways: in float64, with more digits, and from its definition."""

from collections.abc import Callable

from twomeans.types import FormulaLike
from twomeans.verification import suite
from twomeans.verification.coverage import list_generated_functions, list_required_functions
from twomeans.verification.method_checks import build_method_checks
from twomeans.verification.outcome import Row, Verification
from twomeans.verification.runner import run_checks
from twomeans_numeric.core import validation
from twomeans_numeric.models import TWO_MEANS, Method, validate_method

__all__ = ["Verification", "verify"]

DEFAULT_DIGITS = 50
MAX_DIGITS = 100


def verify(
    digits: int | None = None,
    *,
    penalty: FormulaLike | None = None,
    family: FormulaLike | None = None,
    trim: float | str = 0,
    method: Method | None = None,
    only: str = "",
    quick: bool = False,
    n_jobs: int = -1,
    progress: Callable[[float, float], None] = lambda completed_count, total: None,
) -> Verification:
    """Check the generated code against the definitions that it was derived from.

    Without ``penalty``, ``family``, ``trim`` or ``method``, every generated function is checked.

    Parameters
    ----------
    digits : int, optional
        Digits to which the reference must agree in every check, from 1 to 100. The default is
        50 with ``quick``.
    penalty : str or sympy.Expr, optional
        Check this penalty: a built-in, or a formula in x.
    family : str or sympy.Expr, optional
        Check this family: a built-in, or a generator in r.
    trim : float or str, default 0
        Check this trimming proportion.
    method : str, MarginLoss or EstimatingEquations, optional
        Check this method in the place of 2-means, under ``family``.
    only : str, optional
        Run only the checks whose name contains this text.
    quick : bool, default False
        Require only 8 digits where the reference needs double integrals.
    n_jobs : int, default -1
        The most worker processes, as in joblib: -1 is one for each core.
    progress : callable, optional
        Called with the number of completed checks and the total.

    Returns
    -------
    Verification
        The worst errors of each check and of each generated function.

    Raises
    ------
    ValueError
        If an argument is invalid, or no analysis exists for the combination.

    Examples
    --------
    >>> from twomeans.verification import verify
    >>> verify(20, only="penalty huber").ok
    True
    """
    quick = quick or digits is None
    digits = DEFAULT_DIGITS if digits is None else digits
    digits = validation.validate_integer("digits", digits, 1, MAX_DIGITS)
    is_trimmed = validation.validate_proportion("trim", trim, zero=True) > 0
    combination = None
    if method is not None and validate_method("method", method) != TWO_MEANS:
        if is_trimmed or penalty is not None:
            raise ValueError(f"penalty and trim apply to the method 2-means; got method={method!r}")
        combination = "means", "normal" if family is None else family
        checks = build_method_checks(method, digits, combination[1], quick=quick)
        only = only or "analyze"
    elif is_trimmed or (penalty, family, method) != (None, None, None):
        combination = (
            "means" if penalty is None else penalty,
            "normal" if family is None else family,
        )
        checks = suite.build_combination_checks(digits, *combination, trim, quick=quick)
    else:
        checks = suite.build_all_checks(digits, quick=quick)
    checks = [check for check in checks if only in check.subject]
    if not checks:
        raise ValueError(
            f"only must be part of a check's name; got {validation.format_value(only)}"
        )
    outcomes = run_checks(checks, combination, n_jobs, progress)

    analyses = [outcome for outcome in outcomes if outcome.subject.startswith("analyze")]
    if analyses and not any(outcome.derivation or outcome.misses for outcome in analyses):
        raise ValueError(analyses[0].absent[0])
    listed = {name for outcome in outcomes if outcome.derivation for name in outcome.functions}
    listed |= set(() if only else list_required_functions(combination).values())
    inventory = list_generated_functions() | list_required_functions(combination)
    rows = tuple(Row.from_outcomes(name, outcomes) for name in inventory.values() if name in listed)
    return Verification(digits, rows, tuple(outcomes))
