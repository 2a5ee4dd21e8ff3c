"""The optimal k centres of a mixture: within its active coordinates, and against those outside."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
lazy from scipy.linalg import qr

from twomeans_numeric.asymptotics import compute_asymptotics
from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.newton import NewtonOptions, Status
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.equations import (
    Linearization,
    VarianceErrors,
    linearize_equations,
    solve_equations,
)
from twomeans_numeric.estimators.base import TRANSVERSE, PerBlock
from twomeans_numeric.estimators.kmeans import KMeansEstimator
from twomeans_numeric.estimators.penalty import ScaledPenalty
from twomeans_numeric.measures.base import PopulationMeasure
from twomeans_numeric.measures.components import EllipticalComponent
from twomeans_numeric.measures.general import ComponentMixture
from twomeans_numeric.measures.normal import NormalGroups
from twomeans_numeric.search.lattice import (
    COARSE,
    FINE,
    MEDIUM,
    Criterion,
    LatticeRule,
    compute_hausdorff_distance,
    drop_duplicates,
)
from twomeans_numeric.search.line_partitions import build_normal_grid, find_line_starts
from twomeans_numeric.search.pins import Pins
from twomeans_numeric.search.symmetries import (
    compute_total_scatter,
    list_images,
    symmetrize_centers,
)

# Below this relative curvature float64 cannot say where along a valley the optimum lies.
MIN_CURVATURE = 1e-8
# Objectives that differ by less, in relative terms, are equal: in closed form, and by quadrature.
_CLOSED_FORM_TOLERANCE, _QUADRATURE_TOLERANCE = 2e-14, 5e-12
_MAX_SEARCH_DIMENSION = 4
# After this many evaluations of one descent the objective must fall, so that it cannot cycle.
_MAX_RELAXED_EVALUATIONS = 150


def find_anchors(means: Array, centers: Array) -> IndexArray:
    """Return the index of the nearest mean to each centre."""
    return np.asarray(((centers[:, None] - means) ** 2).sum(axis=-1).argmin(axis=1))


@dataclass(frozen=True)
class LocalOptimum:
    """``curvature`` is the least eigenvalue of -M, relative to its interior term.

    ``radius`` is empty without trimming. ``iterate`` is the last one of the descent.
    """

    centers: Array
    radius: Array
    objective: float
    curvature: float
    iterate: Linearization


@dataclass(frozen=True)
class MixtureSearch:
    """A search in float64. Rounding may have moved each mean by ``mean_error`` beforehand."""

    mixture: ComponentMixture
    penalty: ScaledPenalty
    trim: Fraction = Fraction(0)
    mean_error: float = 0

    @cached_property
    def criterion(self) -> Criterion:
        return Criterion(self.penalty, float(self.trim), self.mixture.spread)

    @cached_property
    def is_closed_form(self) -> bool:
        return self.criterion.is_quadratic and isinstance(
            self.mixture.select_fastest(), NormalGroups
        )

    @cached_property
    def _measure(self) -> PopulationMeasure:
        """Closed forms leave out the transverse coordinates, which add a constant."""
        mixture = self.mixture
        if self.is_closed_form:
            return NormalGroups(FLOAT64, mixture.dimension, mixture.means, mixture.weights)
        return mixture

    @property
    def tolerance(self) -> float:
        return _CLOSED_FORM_TOLERANCE if self.is_closed_form else _QUADRATURE_TOLERANCE

    @cached_property
    def extent(self) -> float:
        """The size of the coordinates, by which rounding moves a point."""
        components = self.mixture.components
        size = max(abs(item.root).max() * item.group.profile.spread for item in components)
        return float(size + abs(self.mixture.means).max())

    @property
    def middle(self) -> Array:
        return np.asarray(self.mixture.weights @ self.mixture.means)

    def _build_rule(
        self,
        size: tuple[int, int],
        rng: np.random.Generator,
        components: Sequence[EllipticalComponent] = (),
    ) -> LatticeRule:
        components = components or self.mixture.components
        return LatticeRule.from_components(
            components, self.mixture.weights, self.criterion, size, rng
        )

    @cached_property
    def _medium_rule(self) -> LatticeRule:
        return self._build_rule(MEDIUM, np.random.default_rng(1))

    def _get_tie_bound(self, objective: float) -> float:
        """Return the largest objective that rounding could confuse with this one."""
        displacement = (
            _CLOSED_FORM_TOLERANCE * self.extent + 4 * self.mean_error
        ) / self.mixture.spread
        size = abs(objective)
        slope = self.mixture.spread * size**0.5 if self.criterion.is_quadratic else size
        return float(objective + size * self.tolerance + displacement * slope)

    def _build_start(self, centers: Array, radius: Array | None) -> tuple[KMeansEstimator, Array]:
        means = self.mixture.means
        anchors = means[find_anchors(means, centers)]
        if radius is None:
            radius = np.array([self._medium_rule.compute_radius(centers)] if self.trim else [])
        estimator = KMeansEstimator(self._measure, self.penalty, self.trim, anchors)
        return estimator, np.append(centers - anchors, radius)

    def _equalize_metric(self, iterate: Linearization) -> Linearization:
        """Measure all coordinates of a centre alike, so that a flat direction shows as flat."""
        if self.criterion.is_quadratic:
            return iterate
        dimension = self.mixture.dimension
        metric = iterate.metric.reshape(-1, dimension).max(axis=1).repeat(dimension)
        control = iterate.control._replace(metric=metric)
        return replace(iterate, build_control=lambda: control)

    def _relax_line_search(self, iterate: Linearization) -> Linearization:
        """In a flat, curved valley, let a straight step raise the objective a little.

        The next steps return to the valley. A line search would allow only tiny steps.
        """
        control = iterate.control
        length = control.scales[: iterate.primary_count].max()
        if not iterate.gradient_step_size < 1e-3 * length or not abs(iterate.spectrum[0][0]) < 3e-3:
            return iterate
        slack = control.objective_slack + 0.02 * length * iterate.metric.max()
        relaxed = control._replace(objective_slack=slack, max_steps=control.max_steps / 2)
        return replace(iterate, build_control=lambda: relaxed)

    def descend_from(
        self,
        centers: Array,
        known: Sequence[LocalOptimum] = (),
        radius: Array | None = None,
        pins: Pins | None = None,
    ) -> LocalOptimum | None:
        """Return the local optimum below ``centers``, or None if it is known or not competitive."""
        (estimator, start), spread = self._build_start(centers, radius), self.mixture.spread
        best = min((optimum.objective for optimum in known), default=np.inf)
        evaluation_counter = itertools.count()

        def get_status(iterate: Linearization) -> Status | None:
            if not (iterate.masses > 0).all():
                return Status.ABORTED
            (values, vectors), step_size = iterate.spectrum, iterate.gradient_step_size / spread
            is_feasible = not self.trim or abs(iterate.residual[-1]) < 1e-9
            if (
                step_size < MIN_CURVATURE / 100
                and abs(values[0]) < MIN_CURVATURE / 10
                and is_feasible
            ):
                return Status.CONVERGED
            # Along a valley of equal optima, one is enough.
            value: Number = iterate.objective
            valleys = (old.objective for old in known if old.curvature <= MIN_CURVATURE)
            if step_size < 1e-4 and any(0 <= value - old < 1e-7 * abs(old) for old in valleys):
                return Status.ABORTED
            if values[0] <= 30 * step_size:
                return None
            # Newton's method is in its quadratic phase, so its prediction can be trusted.
            decrease = ((iterate.reduced_system[1] @ vectors) ** 2 / values).sum()
            current = estimator.compute_centers(iterate.parameters)
            distances = (compute_hausdorff_distance(current, old.centers) for old in known)
            is_known = any(distance < spread * values[0] / 100 for distance in distances)
            is_worse = value - 4 * decrease > self._get_tie_bound(best)
            return Status.ABORTED if is_known or is_worse else None

        length = (
            spread if self.is_closed_form else max(spread, float(abs(start[: centers.size]).max()))
        )
        # Damping as large as Lloyd's step lets the steps follow a flat, curved valley.
        options = NewtonOptions(
            max_iterations=300,
            residual_tolerance=0 if self.trim else self.tolerance * self.extent,
            damping=3 / length,
            saddle_tolerance=MIN_CURVATURE,
            get_status=get_status,
        )

        def adjust_iterate(iterate: Linearization) -> Linearization:
            iterate = self._equalize_metric(iterate)
            if next(evaluation_counter) < _MAX_RELAXED_EVALUATIONS and not pins:
                iterate = self._relax_line_search(iterate)
            return pins.add_violation(estimator, self._measure, iterate) if pins else iterate

        result = solve_equations(estimator, self._measure, start, options, adjust=adjust_iterate)
        iterate, objective = result.iterate, float(result.iterate.objective or 0)
        if result.status is Status.MAX_ITERATIONS and objective < best:
            raise PrecisionError(
                "the search for the optimal centres did not converge in "
                f"max_iterations={options.max_iterations}"
            )
        if result.status is not Status.CONVERGED:
            return None
        curvature = iterate.spectrum[0][0]
        parameters = result.parameters if curvature > 1e-3 else iterate.parameters
        optimal = estimator.compute_centers(parameters)
        return LocalOptimum(optimal, parameters[optimal.size :], objective, curvature, iterate)

    def _find_line_starts(self, k: int) -> list[Array]:
        mixture = self.mixture
        if self.is_closed_form:
            grid = build_normal_grid(mixture.means[:, 0], mixture.weights)
        else:
            rule = self._build_rule(FINE, np.random.default_rng(0))
            positions = rule.points.reshape(len(mixture.means), -1)
            order = np.argsort(positions, axis=1)
            positions = np.take_along_axis(positions, order, axis=1)
            masses = np.take_along_axis(rule.weights.reshape(order.shape), order, axis=1)
            grid = positions.ravel(), masses.ravel(), np.ravel(np.gradient(positions, axis=1))
        return find_line_starts(grid, mixture.means[:, 0], k)

    def _select_subspace(self) -> Array:
        """Return a few orthonormal rows that hold the directions in which a cut gains most."""
        mixture, rng = self.mixture, np.random.default_rng(0)
        total = compute_total_scatter(mixture.components, mixture.weights)
        directions = list(np.linalg.eigh(total)[1].T[-_MAX_SEARCH_DIMENSION:])
        steps = [first - second for first, second in itertools.combinations(mixture.means, 2)]
        directions += [*steps, *(mixture.means - self.middle), *(total @ step for step in steps)]
        for item in mixture.components:
            directions += [*item.principal_axes[1].T[-2:], item.root @ item.shift]
        units = np.array([u / np.linalg.norm(u) for u in directions if u.any()])
        projections = ([item.project_onto(u[None]) for item in mixture.components] for u in units)
        gains = [self._build_rule(COARSE, rng, items).compute_best_gain() for items in projections]
        basis = units[:0]
        for unit in units[np.argsort(gains)[::-1]]:
            rest = unit - (basis @ unit) @ basis
            if len(basis) < _MAX_SEARCH_DIMENSION and np.linalg.norm(rest) > 0.2:
                basis = np.vstack([basis, rest / np.linalg.norm(rest)])
        return basis

    def _improve_starts(self, rules: Sequence[LatticeRule], starts: Array) -> Array:
        """Return up to 12 distinct starts after Lloyd's algorithm, best first."""
        rule, tolerance = rules[0], 0.25 * self.mixture.spread
        starts = rule.run_lloyd(rule.select_best(rule.run_lloyd(starts, 6), 40), 12)
        starts = drop_duplicates(rule.select_best(starts, 40), tolerance)[:12]
        # Where a Newton step needs quadrature, a finer lattice saves many of them.
        for rule in rules[1:]:
            starts = drop_duplicates(rule.select_best(rule.run_lloyd(starts, 20), 12), tolerance)
        return starts

    def find_optima(self, k: int, hints: Iterable[Array] = ()) -> list[LocalOptimum]:
        """Return the best local optimum in the active coordinates, and all that tie with it."""
        mixture = self.mixture
        optima: list[LocalOptimum] = []

        def descend_all(starts: Iterable[Array]) -> LocalOptimum:
            for start in starts:
                # Where a step is costly, skip a start that is well inside a known optimum's basin.
                if not self.is_closed_form and any(
                    2 * compute_hausdorff_distance(start, old.centers)
                    < old.curvature * mixture.spread
                    for old in optima
                ):
                    continue
                new = self.descend_from(start, optima)
                distances = (
                    compute_hausdorff_distance(new.centers, old.centers) for old in optima if new
                )
                if new and all(distance > 1e-5 * mixture.spread for distance in distances):
                    optima.append(new)
            if not optima:
                raise PrecisionError(f"the search found no {k} centres whose cells all have mass")
            return min(optima, key=lambda optimum: optimum.objective)

        if k == 1 and self.criterion.is_quadratic:
            return [descend_all([self.middle[None]])]
        if mixture.dimension == 1 and self.criterion.is_quadratic:
            best = descend_all(self._find_line_starts(k))
        else:
            rng, basis, components = (
                np.random.default_rng(0),
                np.eye(mixture.dimension),
                mixture.components,
            )
            if mixture.dimension > _MAX_SEARCH_DIMENSION:
                basis = self._select_subspace()
                components = [item.project_onto(basis) for item in components]
            sizes = [COARSE] if self.is_closed_form else [COARSE, MEDIUM]
            rules = [self._build_rule(size, rng, components) for size in sizes]
            starts, previous = rules[0].sample_starts(32 + 8 * k, k, rng), None
            if mixture.dimension == 1 and k > 1:
                starts = np.concatenate([self._find_line_starts(k), starts])
            tried, limit = starts[:0], np.inf
            while True:
                starts = self._improve_starts(rules, starts)
                objectives = rules[-1].compute_objectives(starts)
                limit = min(limit, self._get_start_limit(rules[-1], starts[0], objectives[0]))
                starts = starts[objectives < limit]
                if not self.is_closed_form:
                    starts = drop_duplicates(np.concatenate([tried, starts]), 0.25 * mixture.spread)
                    count = 12 if mixture.is_normal and self.criterion.is_quadratic else 4
                    starts, tried = starts[len(tried) :][:count], starts[: len(tried) + count]
                best = descend_all(
                    [*((starts - basis @ self.middle) @ basis + self.middle), *hints]
                )
                if previous and best.objective > previous.objective - 1e-6 * abs(
                    previous.objective
                ):
                    break
                previous, hints = best, ()
                starts = rules[0].sample_swaps(best.centers @ basis.T, 64 // k, rng)
        if best.curvature > MIN_CURVATURE:
            best = descend_all(list_images(mixture.components, mixture.weights, best.centers))
        ties = [item for item in optima if item.objective <= self._get_tie_bound(best.objective)]
        return [self._symmetrize_optimum(item) for item in ties]

    def _get_start_limit(self, rule: LatticeRule, centers: Array, objective: float) -> float:
        """Return the lattice's objective up to which a start may beat these centres."""
        if self.is_closed_form:
            return 1.04 * objective
        active = replace(rule, transverse_squares=rule.transverse_squares * 0)
        return objective + 0.02 * min(objective, active.compute_objectives(centers[None])[0])

    def _symmetrize_optimum(self, optimum: LocalOptimum) -> LocalOptimum:
        """Where M is singular, a descent stops short of a symmetric optimum. Return that one."""
        nearest = symmetrize_centers(optimum.centers, self.middle)
        if optimum.curvature > 1e-3 or nearest is None:
            return optimum
        if abs(nearest[0] - optimum.centers).max() > 0.01 * self.mixture.spread:
            return optimum
        estimator, start = self._build_start(nearest[0], optimum.radius)
        iterate = self._equalize_metric(linearize_equations(estimator, self._measure, start))
        objective, curvature = float(iterate.objective or 0), iterate.spectrum[0][0]
        if abs(curvature) > MIN_CURVATURE or objective > self._get_tie_bound(optimum.objective):
            return optimum
        return LocalOptimum(nearest[0], optimum.radius, objective, curvature, iterate)

    def pin_optimum(self, optimum: LocalOptimum) -> tuple[Pins, bool]:
        """For a singular M: return conditions that fix the optimum, and whether it is isolated."""
        estimator, start = self._build_start(optimum.centers, optimum.radius)
        values, vectors = self._equalize_metric(
            linearize_equations(estimator, self._measure, start)
        ).spectrum
        flat, offsets = (
            vectors.T[values <= 10 * MIN_CURVATURE],
            (optimum.centers - self.middle).ravel(),
        )
        if not len(flat):
            flat = vectors.T[:1]
        rows = np.eye(len(offsets))[qr(flat, mode="r", pivoting=True)[1][: len(flat)]]
        targets = np.where(abs(rows @ offsets) < 1e-9 * self.extent, 0, rows @ offsets)
        step = flat[0] * (0.05 * self.mixture.spread / abs(flat[0]).max())
        moved, pins = (
            optimum.centers + step.reshape(optimum.centers.shape),
            Pins(rows, targets + rows @ step),
        )
        with suppress(PrecisionError):
            neighbor = self.descend_from(moved, (), optimum.radius, pins)
            slack = MIN_CURVATURE * optimum.iterate.metric.max() * (step @ step)
            if neighbor and neighbor.objective <= self._get_tie_bound(optimum.objective) + slack:
                return Pins(rows, targets), False
        nearest = symmetrize_centers(optimum.centers, self.middle)
        if nearest is None or abs(nearest[0] - optimum.centers).max() > 1e-12 * self.extent:
            raise PrecisionError(
                "the objective is too flat at its optimum to locate the centres: its least "
                f"relative curvature is {optimum.curvature:.1e}, and no symmetry fixes them"
            )
        # These rows vanish on every symmetric set of centres, whatever their rounding errors.
        shaped = flat.reshape(len(flat), *optimum.centers.shape)
        rows = (shaped + shaped[:, nearest[1]]).reshape(flat.shape) / abs(flat).max()
        return Pins(rows / 2, targets * 0), True

    def compute_transverse_curvature(
        self, optimum: LocalOptimum, variance_errors: PerBlock[VarianceErrors] | None = None
    ) -> float:
        """Return the least relative eigenvalue of -M for a move out of the active coordinates."""
        estimator, parameters = self._build_start(optimum.centers, optimum.radius)
        measure = self.mixture.select_fastest()
        asymptotics = compute_asymptotics(
            estimator,
            measure,
            replace(optimum.iterate, parameters=parameters),
            False,
            variance_errors,
            is_singular=True,
        )
        scale = optimum.iterate.metric.reshape(optimum.centers.shape).max(axis=1) ** -0.5
        block = asymptotics.blocks[TRANSVERSE].jacobian
        return float(np.linalg.eigvalsh(-block * np.outer(scale, scale))[0])

    def _has_planar_competitor(self, optimum: LocalOptimum, starts: Array) -> bool:
        """Return whether centres in a plane with the line of the means are at least as good."""
        components = [item.pad_coordinates(2) for item in self.mixture.components]
        plane = replace(self, mixture=ComponentMixture(components, self.mixture.weights))
        centers, objective = np.pad(optimum.centers, [(0, 0), (0, 1)]), optimum.objective
        known = replace(optimum, centers=centers, objective=objective + self.is_closed_form)
        results = (plane.descend_from(start, [known]) for start in starts)
        return any(
            result is not None
            and abs(result.centers[:, 1]).max() > 1e-5 * self.mixture.spread
            and result.objective <= self._get_tie_bound(known.objective)
            for result in results
        )

    def is_span_sufficient(self, k: int) -> bool:
        """Return whether k centres are known to gain nothing by transverse coordinates."""
        mixture = self.mixture
        # So few centres see a projection of the means that contracts them. What they gain is convex
        # in that contraction, so it is largest at a rotation, which is to say within the span.
        if k == 1 or (k <= mixture.dimension + 1 and self.criterion.is_quadratic):
            return True
        # Under any penalty, a best pair lies in one subspace with the means and one more direction.
        return (
            k == 2
            and int(np.linalg.matrix_rank(mixture.means - self.middle, 1e-9)) < mixture.dimension
        )

    def is_beaten_outside(self, optimum: LocalOptimum) -> bool:
        """Return whether distant centres with transverse parts do better, or too nearly to tell."""
        (k, span), mixture = optimum.centers.shape, self.mixture
        rng, dimension = (
            np.random.default_rng(0),
            min(mixture.p, _MAX_SEARCH_DIMENSION, span + k - 1),
        )
        inside, distance = (
            np.pad(optimum.centers, [(0, 0), (0, dimension - span)]),
            0.25 * mixture.spread,
        )
        build_rule = partial(
            self._build_rule,
            rng=rng,
            components=[item.pad_coordinates(dimension) for item in mixture.components],
        )
        rule = build_rule(COARSE)
        unit = rule.compute_curvature(inside)

        def filter_starts(
            rule: LatticeRule, starts: Array, step_count: int, margin: float
        ) -> Array:
            starts = rule.select_best(rule.run_lloyd(starts, step_count), len(starts))
            limit = rule.compute_objectives(inside[None]) + margin * unit
            is_outside = abs(starts[..., span:]).max(axis=(1, 2)) > distance
            return drop_duplicates(
                starts[(rule.compute_objectives(starts) < limit) & is_outside], distance
            )

        starts = [rule.sample_starts(32, k, rng), rule.sample_swaps(inside, 48 // k, rng)]
        candidates = filter_starts(rule, np.concatenate(starts), 12, 0.05)[:12]
        if len(candidates) and not self.is_closed_form:
            candidates = filter_starts(build_rule(MEDIUM), candidates, 30, 0.02)[:3]
        if span == 1 and len(candidates):
            # Those that lie in one plane with the line are judged exactly.
            rotated = candidates[..., 1:] @ np.linalg.svd(candidates[..., 1:]).Vh.mT
            is_planar = (abs(rotated[..., 1:]) < distance).all(axis=(1, 2)) | (k <= 3)
            planar = np.stack([candidates[is_planar, :, 0], rotated[is_planar, :, 0]], axis=-1)
            if self._has_planar_competitor(optimum, planar):
                return True
            candidates = candidates[~is_planar]
        for size, step_count, margin in ((MEDIUM, 14, 0.01), (FINE, 20, 0.002)):
            if len(candidates):
                candidates = filter_starts(build_rule(size), candidates, step_count, margin)[:3]
        if not len(candidates):
            return False
        # Fresh lattices, to which no candidate was fitted, give the gain and its standard error.
        compared = np.concatenate([inside[None], candidates])
        trials = np.array([build_rule(FINE).compute_objectives(compared) for _ in range(8)])
        gains = trials[:, :1] - trials[:, 1:]
        errors = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
        return bool((gains.mean(axis=0) + 4 * errors > 0).any())
