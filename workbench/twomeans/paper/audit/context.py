"""The computations that several checks of one audit share, each run once."""

import math
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import sympy as sp

from twomeans.analysis import Analysis, analyze
from twomeans.estimator import TwoMeans
from twomeans.models import Mixture
from twomeans.paper.audit.conjecture import STANDARD, ConjectureSearch, Region, search_off_axis
from twomeans.paper.audit.table import TableAudit, audit_table
from twomeans.simulation import simulate
from twomeans_derive.derivation import Comparison
from twomeans_derive.propositions import DERIVATIONS
from twomeans_derive.propositions.efficiency import derive_limit_table
from twomeans_numeric import reference
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.reference import direct
from twomeans_numeric.reference.contamination import Problem, Results

type ProgressCallback = Callable[[float, float], None]

METHOD_NAMES = {"2-means": "2-means", "fisher": "Fisher's rule", "logistic": "the logistic rule"}
POINTS = np.array([[1.25, -0.75], [-2.5, 0.5], [-0.4, 2.0]])
EPSILON = 1e-4  # of a finite contamination
OUTLIER = 1e9
# A simulated number may differ from its expectation by this many standard errors.
Z_THRESHOLD = 5

_REFERENCE_PROBLEMS: dict[str, Callable[..., Problem]] = {
    "means": reference.TwoMeans,
    "medoids": partial(
        reference.Penalized, penalty=reference.Penalty(lambda x: x, lambda x: x * 0 + 1)
    ),
    "fisher": reference.Fisher,
    "logistic": reference.Logistic,
}


class AuditContext:
    """The cached results of one audit. Reference results are for normal groups at Δ = 3, p = 2."""

    def __init__(
        self,
        seed: int = 0,
        region: Region = STANDARD,
        search_progress: ProgressCallback = lambda done, total: None,
    ) -> None:
        self.seed, self._region, self._search_progress = seed, region, search_progress
        self._analyze = cache(analyze)
        self._derive = cache(lambda name: DERIVATIONS[name]())
        self.simulate = cache(partial(simulate, seed=seed))
        self.solve_reference = cache(self._solve_reference)
        self.compute_reference_influence = cache(self._compute_reference_influence)
        self.compute_excess_errors = cache(self._compute_excess_errors)
        self.fit_with_outlier = cache(self._fit_with_outlier)

    def analyze_mixture(
        self,
        delta: float = 3,
        p: int = 2,
        pi1: float = 0.5,
        penalty: str = "means",
        family: str = "normal",
        sigma: float = 1,
    ) -> Analysis:
        result: Analysis = self._analyze(
            Mixture(delta, p, pi1, family=family, sigma=sigma), penalty
        )
        return result

    def _solve_reference(self, pi1: float, method: str) -> reference.Solution:
        model = reference.Mixture(3, 2, pi1)
        return reference.Solution(partial(_REFERENCE_PROBLEMS[method], model=model))

    def _compute_reference_influence(self, pi1: float, method: str) -> tuple[Results, Results]:
        """The first and second derivatives in ε of each result, at ``POINTS[0]``."""
        return self.solve_reference(pi1, method).compute_influence(POINTS[0])

    def _compute_excess_errors(self, pi1: float) -> FloatArray:
        """ER(F_ε) − ER(F) of 2-means at ``EPSILON``, for each of ``POINTS``."""
        return direct.compute_excess_errors(reference.Mixture(3, 2, pi1), POINTS, EPSILON)

    def _fit_with_outlier(self, penalty: str, trim: float = 0) -> float:
        """The larger centre of 40 rows about ±2 and one row at ``OUTLIER``."""
        rows = self.create_rng().standard_normal(40) + np.repeat([-2, 2], 20)
        fit = TwoMeans(penalty, trim).fit(np.append(rows, OUTLIER)[:, None])
        return float(fit.cluster_centers_.max())

    def get_comparison(self, derivation: str, label: str) -> Comparison:
        comparisons: dict[str, Comparison] = {
            comparison.label: comparison for comparison in self._derive(derivation).comparisons
        }
        return comparisons[label]

    def create_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def leading_terms(self) -> dict[sp.Symbol, sp.Expr]:
        """The leading term of each A-Loss and ARCE as Δ → ∞."""
        return derive_limit_table()["infinity"]

    @cached_property
    def table(self) -> TableAudit:
        return audit_table(self.seed)

    @cached_property
    def conjecture(self) -> ConjectureSearch:
        return search_off_axis(self._region, self._search_progress)


def build_cubature(
    result: Analysis, low: float = -math.inf, high: float = math.inf
) -> tuple[FloatArray, FloatArray]:
    """Points and masses of the normal model of ``result``, for ``low`` < x1 < ``high``."""
    assert isinstance(result.model, Mixture)
    model = reference.Mixture(result.model.delta, result.model.p, result.model.pi1)
    return direct.build_normal_cubature(model, [*result.centers[:, 0], result.cutoff], low, high)
