"""``tm.simulate``: finite-sample error rates by simulation."""

from collections.abc import Sequence
from functools import partial
lazy from pkgutil import resolve_name

from numpy.typing import ArrayLike

from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.simulation_results import ErrorRates, Simulation, build_simulation
from twomeans.types import FormulaLike
from twomeans_numeric.core import validation
from twomeans_numeric.simulation.design import (
    SimulationModel,
    build_design,
    build_general_model,
    build_paper_model,
    build_spherical_model,
    validate_threads,
)
from twomeans_numeric.simulation.experiment import METHODS, Progress, run_experiments
from twomeans_numeric.simulation.populations import PAPER_MODELS
lazy from twomeans.clusters import NormalMixture
lazy from twomeans.mixtures import GeneralMixture, resolve_general_mixture
lazy from twomeans.models import Mixture, resolve_mixture
lazy from twomeans_numeric.models import Method
lazy from twomeans_numeric.simulation.rules import Classifier

# Pickles of format 1 name the result classes in this module.
__all__ = ["ErrorRates", "Simulation", "simulate"]


def __getattr__(name: str) -> object:
    """Return the class of Table 1, which pickles of format 1 look for here."""
    if name != "Table1":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name("twomeans.paper.table1:Table1")


def simulate(
    model: Mixture | NormalMixture | GeneralMixture | str,
    n: int = 100,
    replicates: int = 1000,
    *,
    delta: float | str | None = None,
    p: int | str | None = None,
    methods: Method | Classifier | Sequence[Method | Classifier] = METHODS,
    penalty: FormulaLike = "means",
    trim: float | str = 0,
    optimum: str = "global",
    sampling: str = "mixture",
    contamination: float | str = 0,
    outlier: ArrayLike | None = None,
    outlier_group: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Fit rules to random samples, and compute their exact error rates on the population.

    Parameters
    ----------
    model : Mixture, NormalMixture, GeneralMixture or {"IN", "T", "DN", "SN"}
        The population: a mixture, or one of the models in Section 6 of the paper. With more than
        two groups, the only method is "2-means", which then fits one centre for each group.
    n : int, default 100
        The number of rows in a sample.
    replicates : int, default 1000
        The number of samples.
    delta : float, optional
        The distance between the groups' means. Required for the paper's models, and only for them.
    p : int, optional
        The dimension of one of the paper's models; 5 by default.
    methods : method or sequence of methods, default "2-means", "fisher" and "logistic"
        Each is a built-in's name, a `MarginLoss`, `EstimatingEquations`, or a linear classifier of
        scikit-learn. The result names each by its ``str``.
    penalty : str or SymPy expression, default "means"
        The penalty of 2-means, as for ``TwoMeans``.
    trim : float, default 0
        The fraction of rows that 2-means trims.
    optimum : {"global", "local"}, default "global"
        "global" fits as ``TwoMeans`` does; "local" is Hartigan-Wong from one random start.
    sampling : {"mixture", "fixed"}, default "mixture"
        Whether the numbers of rows in the groups, and of outliers, are random or fixed.
    contamination : float, default 0
        The fraction of rows that ``outlier`` replaces. The population stays uncontaminated.
    outlier : float or array_like of shape (p,), optional
        A point, or a position on the first axis.
    outlier_group : {1, 2}, optional
        The outliers' label. By default they keep the labels of the rows that they replace.
    seed : int, default 0
        It fixes each replicate, whatever ``threads``, ``methods`` and ``replicates`` are.
    threads : int, optional
        The number of workers: by default ``n_jobs`` of ``joblib.parallel_config``, or else one for
        each core. They are threads unless that configuration selects another backend.
    progress : callable, optional
        Called with the number of completed replicates and their total.

    Returns
    -------
    Simulation
        The error rates of each method.

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.simulate(tm.Mixture(delta=2, p=2), n=200, replicates=200)
    >>> round(result.bayes_error_rate, 3), round(result["2-means"].mean, 2)
    (0.159, 0.16)
    """
    design = build_design(
        _build_model(model, delta, p),
        n,
        replicates,
        methods=methods,
        load_penalty=partial(resolve_penalty, penalty),
        trim=trim,
        optimum=optimum,
        sampling=sampling,
        contamination=contamination,
        outlier=outlier,
        outlier_group=outlier_group,
        seed=seed,
    )
    (result,) = run_experiments([design.experiment], validate_threads(threads), progress)
    return build_simulation(design, result)


def _build_model(model: object, delta: object, p: object) -> SimulationModel:
    if isinstance(model, str):
        return build_paper_model(model, delta, p)
    if not isinstance(model, Mixture | NormalMixture | GeneralMixture):
        raise ValueError(
            f"model must be a Mixture, a NormalMixture, a GeneralMixture or one of "
            f"{', '.join(PAPER_MODELS)}; "
            f"got {validation.format_value(model)}"
        )
    if delta is not None or p is not None:
        raise ValueError("delta and p must be omitted if model is a Mixture, which defines them")
    if not isinstance(model, Mixture):
        specs = (
            ["normal"] * len(model.weights)
            if isinstance(model, NormalMixture)
            else [item.family for item in model.components]
        )
        return build_general_model(
            resolve_general_mixture(model), [partial(resolve_family, spec) for spec in specs]
        )
    return build_spherical_model(resolve_mixture(model), partial(resolve_family, model.family))
