"""``tm.derivation``."""

from functools import partial

from twomeans.resolve import parse_family, parse_penalty, resolve_family, resolve_penalty
from twomeans.rules import DerivedMethod
from twomeans.types import FormulaLike
from twomeans_derive.derivation import Derivation
from twomeans_derive.estimators.definition import Definition
from twomeans_derive.propositions import DERIVATIONS
from twomeans_derive.specialization import specialize_derivation
from twomeans_derive.work_limit import run_with_call_limit
from twomeans_numeric.core import validation


def derivation(
    name: str | DerivedMethod | Definition,
    penalty: FormulaLike | None = None,
    family: FormulaLike | None = None,
) -> Derivation:
    """Derive a result step by step.

    Parameters
    ----------
    name : str, MarginLoss or EstimatingEquations
        A proposition, a method, or another of the names that ``twomeans derive`` lists.
    penalty, family : str or sympy.Expr, optional
        As in ``analyze``. One that is left out stays a symbol.

    Returns
    -------
    Derivation
        With ``steps``, ``notation``, ``comparisons``, the result ``expr``, and ``latex()``.

    Examples
    --------
    >>> import twomeans as tm
    >>> proof = tm.derivation("proposition-3")
    >>> proof.steps[3].heading
    'Model (O) [equation (10)]'
    >>> all(comparison.holds for comparison in proof.comparisons)
    True
    """
    if isinstance(name, DerivedMethod):
        name = name.definition
    if not isinstance(name, Definition):
        validation.validate_choice("name", name, DERIVATIONS)
    if penalty is not None:
        resolve_penalty(penalty)
    if family is not None:
        resolve_family(family, p=1)
    if isinstance(name, str) and penalty is None and family is None:
        # This takes no input, so its work is known, and counting calls would only slow it.
        return DERIVATIONS[name]()
    penalty_form = None if penalty is None else parse_penalty(penalty)
    family_form = None if family is None else parse_family(family)
    subject = name if isinstance(name, str) else name.name
    return run_with_call_limit(
        subject, partial(specialize_derivation, name, penalty_form, family_form)
    )
