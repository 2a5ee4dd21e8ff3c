"""``tm.tune_penalty``."""

from twomeans.models import Mixture, resolve_mixture
from twomeans.resolve import resolve_penalty, resolve_penalty_template
from twomeans.types import FormulaLike, NumberLike
from twomeans_numeric.core import validation
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.models import SAMPLINGS, KMeansMethod
from twomeans_numeric.problems.tuning import PenaltyTuner


def tune_penalty(
    penalty: FormulaLike,
    model: Mixture,
    efficiency: NumberLike = 0.95,
    *,
    trim: NumberLike = 0,
    sampling: str = "mixture",
) -> float:
    """Return the constant at which a penalty keeps a fraction of plain 2-means' efficiency.

    The efficiency is the A-Loss of plain 2-means over that of the penalty. The result is where it
    first falls to ``efficiency`` as the constant decreases. If it never does, a ``ValueError`` says
    why.

    Parameters
    ----------
    penalty : str or SymPy expression
        The name of a built-in with one parameter, such as ``"tukey"``, whose parameter is tuned.
        For a complete penalty Ω, such as ``"hampel(2, 4, 8)"`` or a formula, c in Ω(x/c) is tuned.
    model : Mixture
        Two groups of equal weight.
    efficiency : number, default 0.95
        It may exceed 1 under heavy tails.
    trim : number, default 0
        The fraction that the penalized method trims. Plain 2-means trims nothing.
    sampling : {"mixture", "fixed"}
        Whether the group sizes are random or fixed.

    Returns
    -------
    float
        The constant, in the units of the data; for ``"power"``, the exponent.

    Examples
    --------
    >>> import twomeans as tm
    >>> print(f"{tm.tune_penalty('tukey', tm.Mixture(3)):.3f}")
    5.170
    """
    template = resolve_penalty_template(penalty)
    target = validation.validate_positive("efficiency", efficiency)
    tuner = PenaltyTuner(
        resolve_mixture(validation.validate_type("model", model, Mixture)),
        KMeansMethod.from_arguments(template or resolve_penalty(penalty), trim),
        KMeansMethod(resolve_penalty("means")),
        validation.validate_choice("sampling", sampling, SAMPLINGS),
        is_parameter=template is not None,
    )
    return tuner.find_constant(float(FLOAT64.to_number(target)))
