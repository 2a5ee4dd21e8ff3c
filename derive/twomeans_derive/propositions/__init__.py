"""The readable derivations. Every registered method has one; any other is listed here."""

from collections.abc import Callable
from functools import partial

from twomeans_derive.derivation import Derivation
from twomeans_derive.estimators import get_definitions
from twomeans_derive.propositions import (
    clusters,
    conditions,
    covariance,
    dominance,
    efficiency,
    error_rate,
    influence,
    matrix,
    methods,
    mixtures,
    optimality,
    slides,
    trimming,
)

DERIVATIONS: dict[str, Callable[[], Derivation]] = {
    "conditions": conditions.derive_conditions,
    "matrix": matrix.derive_matrix,
    "matrix-slides": slides.derive_slides_matrix,
    "influence": influence.derive_influence,
    "proposition-1": optimality.derive_proposition_1,
    "proposition-2": error_rate.derive_proposition_2,
    "proposition-3": error_rate.derive_proposition_3,
    "covariance": covariance.derive_covariance,
    "proposition-4": covariance.derive_proposition_4,
    **{name: partial(methods.derive_method, item) for name, item in get_definitions().items()},
    "closed-form": efficiency.derive_closed_form,
    "arce": efficiency.derive_arce,
    "limits": efficiency.derive_limits,
    "dominance": dominance.derive_dominance,
    "trimmed": trimming.derive_trimmed,
    "clusters": clusters.derive_clusters,
    "mixtures": mixtures.derive_mixtures,
}
