"""The moving-boundary rule, and integration by parts over a region with faces."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from twomeans_derive.calculus.integrals import RegionIntegral
from twomeans_derive.notation import POINT


@dataclass(frozen=True)
class Face:
    """Part of a boundary: the zero set of ``level``, which is negative on the inside."""

    name: sp.Symbol
    level: sp.Expr
    coordinates: Sequence[sp.Symbol] = POINT

    @property
    def gradient_norm(self) -> sp.Expr:
        squares = sp.Add(*(self.level.diff(axis) ** 2 for axis in self.coordinates))
        return sp.sqrt(sp.factor_terms(squares))

    def derive_speed(self, parameter: sp.Symbol) -> sp.Expr:
        """Return how fast the face moves outward as ``parameter`` grows."""
        return -self.level.diff(parameter) / self.gradient_norm

    def derive_flux(self, field: Sequence[sp.Expr]) -> sp.Expr:
        """Return the outward normal component of a vector field."""
        return differentiate_along(field, self.level) / self.gradient_norm


@dataclass(frozen=True)
class Region:
    """The points at which the level of every face is negative."""

    name: sp.Symbol
    faces: Sequence[Face]

    def intersect(self, other: Region) -> Region | None:
        """Return the common part, or None if a face separates the two regions."""
        if other == self or not other.faces:
            return self
        if not self.faces:
            return other
        if any(sp.expand(a.level + b.level) == 0 for a in self.faces for b in other.faces):
            return None
        return Region(self.name, (*self.faces, *(f for f in other.faces if f not in self.faces)))


def differentiate_along(field: Sequence[sp.Expr], expression: sp.Expr) -> sp.Expr:
    """Return the directional derivative of ``expression`` along a vector field."""
    return sp.Add(*(part * expression.diff(axis) for part, axis in zip(field, POINT, strict=True)))


def differentiate_integral(integrand: sp.Expr, region: Region, parameter: sp.Symbol) -> sp.Expr:
    """Return the derivative of an integral over a moving region: interior plus surface terms."""
    interior = RegionIntegral(region.name, integrand.diff(parameter))
    return interior + sum(
        RegionIntegral(face.name, integrand * face.derive_speed(parameter)) for face in region.faces
    )


def build_divergence_identity(
    integrand: sp.Expr, region: Region, field: Sequence[sp.Expr], log_density_slope: sp.Expr
) -> sp.Expr:
    """Return an expression that is zero by Gauss's theorem, for a divergence-free field.

    ``log_density_slope`` is the derivative of log f along the field.
    """
    outflow = sum(
        RegionIntegral(face.name, integrand * face.derive_flux(field)) for face in region.faces
    )
    interior = RegionIntegral(region.name, differentiate_along(field, integrand))
    return interior + RegionIntegral(region.name, integrand * log_density_slope) - outflow
