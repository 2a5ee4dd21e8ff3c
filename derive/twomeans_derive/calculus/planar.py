"""Integrals at p ≤ 2 over regions of any shape, for the formulas of a user's equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy as sp

from twomeans_derive.calculus.mixture import InfiniteMomentError, SphericalMixture
from twomeans_derive.notation import u, y, z


@dataclass(frozen=True)
class PlanarMixture(SphericalMixture):
    """What the spherical reduction cannot express stays an integral over the line or the plane.

    A region enters it as a product of step functions, and a face as Dirac's δ of its level.
    """

    def integrate(
        self,
        integrand: sp.Expr,
        label: int,
        levels: Sequence[sp.Expr] = (),
        face_index: int | None = None,
        get_sign: Callable[[sp.Expr], int] = sp.sign,
    ) -> sp.Expr:
        try:
            return super().integrate(integrand, label, levels, face_index, get_sign)
        except InfiniteMomentError:
            raise
        except ValueError:
            return self._write_integral(sp.S(integrand), label, levels, face_index)

    def _write_integral(
        self, integrand: sp.Expr, label: int, levels: Sequence[sp.Expr], face_index: int | None
    ) -> sp.Expr:
        axes = (u, y)[: int(self.dimension)]
        # After this reflection every integral is one over the second group, so equal ones merge.
        reflection = {u: label * u, z: 0} | ({y: 0} if len(axes) == 1 else {})
        body, weight = integrand.xreplace(reflection), sp.S.One
        for index, level in enumerate(sp.expand(item.xreplace(reflection)) for item in levels):
            if index == face_index:
                body *= sp.sqrt(sp.factor_terms(sum(level.diff(axis) ** 2 for axis in axes)))
            weight *= sp.DiracDelta(level) if index == face_index else sp.Heaviside(-level)
        mirrored = body.xreplace({y: -y})
        if weight.xreplace({y: -y}) == weight and sp.expand(body + mirrored) == 0:
            return sp.S.Zero
        constant, rest = sp.factor_terms(sp.signsimp(body)).as_independent(*axes, as_Add=False)
        density = self.get_density(1).xreplace(reflection | {u: u})
        limits = [(axis, -sp.oo, sp.oo) for axis in axes[::-1]]
        return constant * sp.Integral(rest * weight * density, *limits)
