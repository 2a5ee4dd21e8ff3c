"""The objective (1) and its gradient for any pair of centres in a plane through the axis.

A point of that plane is a complex number: its real part lies along the axis. Each group's integral
over each cell has two variables, whatever p is: the distance ρ from the group's mean, and the
angle ψ to the cell's centre. Both are constant on a sphere of p − 2 dimensions, whose fraction
inside the cell is an incomplete beta function. Panels end wherever the integrand is not smooth.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
lazy from scipy import optimize

from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import FloatArray
from twomeans_numeric.search.off_axis_model import PlanarModel, build_unit_rule

type ComplexArray = NDArray[np.complex128]


@dataclass(frozen=True)
class QuadratureRule:
    radial_order: int
    angular_order: int
    panel_rtol: float
    # In standard deviations: how far a cosine on the unit sphere counts, for large p.
    cosine_range: float
    # Whether nodes cluster at the panels' ends, which removes square-root singularities there.
    clustered: bool = True


class Evaluation(NamedTuple):
    """Each field has a row for each pair of centres."""

    value: FloatArray  # the objective less ``PairObjective.compute_baseline``
    gradient: ComplexArray  # for each centre
    curvature: FloatArray  # for each centre: an estimate of the Hessian's scale
    dilation_slope: FloatArray  # E[d Ω′(d)]: the value's derivative in the log of all distances
    trimmed_mass: FloatArray


@lru_cache(maxsize=16)
def _tabulate_azimuth(p: int) -> tuple[FloatArray, ComplexArray]:
    """Bounds τ, and P(t < τ) + i E[−t; t < τ] for a coordinate t of the unit sphere in ℝᵖ⁻¹."""
    if p == 2:
        return np.array([-1 - 1e-12, -1, 1, 1 + 1e-12]), np.array([0, 0.5 + 0.5j, 0.5 + 0.5j, 1])
    angles = np.linspace(-1, 1, 4097) * min(math.pi / 2, 7 / math.sqrt(p))
    bounds = np.sin(angles)
    probabilities = (1 + np.sign(bounds) * special.betainc(0.5, p / 2 - 1, bounds**2)) / 2
    moments = np.cos(angles) ** (p - 2) / (2 * math.sqrt(math.pi) * special.poch((p - 1) / 2, 0.5))
    probabilities[[0, -1]], moments[[0, -1]] = (0, 1), 0
    return bounds, probabilities + 1j * moments


def _sort_edges(edges: list[FloatArray]) -> FloatArray:
    return np.sort(np.stack(np.broadcast_arrays(*edges), axis=-1))


class PairObjective:
    """E min(Ω(d), Ω(R)) − trim · Ω(R), for the distance d to the nearer centre.

    Its maximum over the radius R is the trimmed objective; without trimming R is infinite.
    """

    def __init__(self, model: PlanarModel, rule: QuadratureRule) -> None:
        self.model, self.rule, self.scales = model, rule, model.get_radial_scales()
        self._edges = self.scales.build_panel_edges(
            rule.radial_order, rule.clustered, rule.panel_rtol
        )
        self._max_cosine = min(1.0, rule.cosine_range / math.sqrt(model.p))
        self._means = model.half_delta * np.array([[-1.0], [1.0]])
        self._group_weights = np.array([model.pi1, 1 - model.pi1])
        # The last estimate of −∂(trimmed mass)/∂(log R), which sizes the next bracket for R.
        # The first one is too large, since a bracket that is too small is widened.
        self._mass_slope = 4 * model.p * model.trim

    def _build_radial_nodes(self, breaks: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Radii and probabilities, with further panel edges in the last axis of ``breaks``."""
        shape, fixed = breaks.shape[:-1], self._edges
        edges = [np.broadcast_to(fixed, (*shape, len(fixed))), breaks.clip(fixed[0], fixed[-1])]
        radii, weights = self.scales.build_nodes(
            np.sort(np.concatenate(edges, axis=-1)),
            *build_unit_rule(self.rule.radial_order, self.rule.clustered),
        )
        radii = radii.reshape(*shape, -1)
        weights = weights.reshape(radii.shape) * self.scales.compute_density(radii)
        return radii, weights / weights.sum(axis=-1, keepdims=True)

    def _find_radial_breaks(
        self, offsets: ComplexArray, cuts: FloatArray, kinks: list[float]
    ) -> FloatArray:
        """The radii at which a sphere about the group touches a centre, the cut or a kink."""
        distances, cosine = abs(offsets), self._max_cosine
        breaks = [distances, abs(cuts[..., :1]) / cosine]
        for kink in kinks:
            chord = np.sqrt(np.maximum(kink**2 - distances**2 * (1 - cosine**2), 0))
            breaks += [abs(distances * cosine - chord), distances * cosine + chord]
            breaks.append(np.full_like(cuts[..., :1], kink))
            if self.rule.clustered and cosine == 1:
                # The rim, in which the cut meets the kink's spheres about both centres.
                half_gap = abs(np.diff(offsets)) / 2
                foot = abs(offsets.mean(axis=-1, keepdims=True)) ** 2 - cuts[..., :1] ** 2
                rim = np.sqrt(np.maximum(kink**2 - half_gap**2, 0)) * [-1, 1]
                breaks.append(np.hypot(cuts, np.sqrt(abs(foot)) + rim))
        return np.concatenate(breaks, axis=-1)

    def _build_angular_nodes(self, breaks: list[FloatArray]) -> tuple[FloatArray, FloatArray]:
        """cos ψ and its probabilities. ``breaks`` are values of ψ."""
        # The substitution ψ = π/2 − width · artanh(v) flattens the density sinᵖ⁻² ψ.
        width = 2.6 / math.sqrt(self.model.p - 1.999)
        edges = _sort_edges([np.zeros(1), *breaks, np.full(1, math.pi)])
        edges = np.tanh(np.clip((math.pi / 2 - edges) / width, -2.5, 2.5))
        nodes, weights = build_unit_rule(self.rule.angular_order, self.rule.clustered)
        steps = np.diff(edges)[..., None]
        points = (edges[..., :-1, None] + steps * nodes).reshape(*edges.shape[:-1], -1)
        cosines = np.sin(width * np.arctanh(points))
        weights = (steps * weights).reshape(points.shape) / (1 - points**2)
        if self.model.p > 2:
            weights *= (1 - cosines**2) ** (self.model.p / 2 - 1)
        return cosines, weights / weights.sum(axis=-1, keepdims=True)

    def evaluate_pairs(self, pairs: ComplexArray, radius: float = math.inf) -> Evaluation:
        """``pairs`` has the shape (pair_count, 2)."""
        scales = self.scales
        kinks = [kink for kink in scales.penalty_breaks if kink < radius]
        kinks += [radius] if self.model.trim else []
        # The axes are the pair, the group and the centre, and later ρ and ψ.
        offsets = pairs[:, None, :] - self._means
        normals = np.exp(1j * np.angle(np.diff(pairs)))[:, None] * [1, -1]
        cuts = (offsets.mean(axis=-1, keepdims=True) / normals).real
        directions = np.exp(1j * np.angle(offsets))
        radii, radial_weights = self._build_radial_nodes(
            self._find_radial_breaks(offsets, cuts, kinks)
        )
        radii, radial_weights = radii[:, :, None], radial_weights[:, :, None]
        normal = (normals / directions)[..., None]
        along, across = normal.real, abs(normal.imag) + 1e-100
        distance, cut = abs(offsets)[..., None] + 1e-100, cuts[..., None] / radii

        # The sphere of constant ρ and ψ crosses the cut between these two angles.
        middle = np.arctan2(self._max_cosine * across, along)
        half_width = np.arccos(np.clip(cut / np.hypot(along, self._max_cosine * across), -1, 1))
        breaks = [abs(middle - half_width), math.pi - abs(math.pi - middle - half_width)]
        for kink in kinks:
            cosine = (radii**2 + distance**2 - kink**2) / (2 * radii * distance)
            breaks.append(np.arccos(cosine.clip(-1, 1)))
        cosines, weights = self._build_angular_nodes(breaks)
        sines = np.sqrt(1 - cosines**2) + 1e-100
        bounds = (cut[..., None] - cosines * along[..., None]) / (sines * across[..., None])
        azimuth = np.interp(bounds, *_tabulate_azimuth(self.model.p))
        weights *= (radial_weights * self._group_weights[:, None, None])[..., None]
        masses = weights * azimuth.real

        axial = distance[..., None] - radii[..., None] * cosines
        transverse = radii[..., None] * sines
        # Outside the cell the penalty is not needed, and could overflow.
        distances = np.where(masses > 0, np.sqrt(axial**2 + transverse**2), scales.inner_radius)
        kept = distances < radius
        distances = np.minimum(distances, radius)
        # Subtracting the penalty about the group's own mean keeps the digits for large p.
        own_penalty = scales.compute_penalty(np.minimum(radii, radius))[..., None]
        excess = np.nan_to_num(scales.compute_penalty(distances) - own_penalty, posinf=np.inf)
        slopes = scales.compute_slope(distances) * kept
        ratios, weighted_slopes = slopes / distances, masses * slopes

        def integrate_product(first: FloatArray, second: FloatArray) -> FloatArray:
            shape = (*offsets.shape, -1)
            return np.asarray(np.vecdot(first.reshape(shape), second.reshape(shape)))

        lateral = integrate_product(weights * azimuth.imag, ratios * transverse)
        lateral *= np.sign(normal.imag[..., 0])
        gradient = directions * (integrate_product(masses, ratios * axial) + 1j * lateral)
        mean_slope = weighted_slopes.sum(axis=(1, 3, 4))
        moment = integrate_product(weighted_slopes, distances).sum(axis=1)
        return Evaluation(
            integrate_product(masses, excess).sum(axis=(1, 2)),
            gradient.sum(axis=1),
            mean_slope * (mean_slope / (moment + FLOAT64.tiny)),
            moment.sum(axis=1),
            integrate_product(masses, (~kept).astype(float)).sum(axis=(1, 2)),
        )

    def compute_baseline(self, radius: float) -> float:
        """The part of the objective that does not depend on the centres."""
        radii, weights = self._build_radial_nodes(np.array([*self.scales.penalty_breaks, radius]))
        penalties = self.scales.compute_penalty(np.minimum(radii, radius))
        baseline = float(np.sum(weights * penalties, where=weights > 0))
        if self.model.trim:
            baseline -= self.model.trim * float(self.scales.compute_penalty(np.array(radius)))
        return baseline

    def solve_radius(self, pair: ComplexArray, guess: float) -> float:
        """The radius about ``pair`` outside of which lies the mass ``trim``."""
        if not self.model.trim:
            return math.inf

        @cache
        def compute_residual(log_ratio: float) -> float:
            mass = self.evaluate_pairs(pair[None], guess * math.exp(log_ratio)).trimmed_mass[0]
            return float(mass - self.model.trim)

        # The objective is stationary in the radius, which therefore needs fewer digits.
        xtol = self.rule.panel_rtol**0.7 / self.model.p
        near, far = 0.0, 1.5 * compute_residual(0.0) / self._mass_slope
        if abs(far) < xtol:
            return guess
        far = min(max(far, -0.5), 0.5)
        while compute_residual(near) * compute_residual(far) > 0 and abs(far) < 100:
            near, far = far, 4 * far
        self._mass_slope = abs((compute_residual(far) - compute_residual(near)) / (far - near))
        return guess * math.exp(optimize.brentq(compute_residual, near, far, xtol=xtol))
