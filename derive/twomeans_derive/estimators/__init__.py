"""The methods. To add one, write its definition, list it here, and run ``twomeans generate``."""

from functools import cache

from twomeans_derive.estimators.definition import Definition
from twomeans_derive.estimators.fisher import define_fisher
from twomeans_derive.estimators.gaussian_mixture import define_gaussian_mixture
from twomeans_derive.estimators.margin import define_built_in_losses
from twomeans_derive.estimators.nearest_centroid import define_nearest_centroid


@cache
def get_definitions() -> dict[str, Definition]:
    """Return the methods that 2-means is compared with, by name."""
    definitions = (
        define_fisher(),
        *define_built_in_losses(),
        define_nearest_centroid(),
        define_gaussian_mixture(is_spherical=False),
        define_gaussian_mixture(is_spherical=True),
    )
    return {definition.name: definition for definition in definitions}
