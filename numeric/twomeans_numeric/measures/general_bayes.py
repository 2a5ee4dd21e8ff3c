"""The Bayes rule of any components: its error rate, and whether a partition is that rule."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.quadrature import (
    EXPONENTIAL,
    FIRST_WIDTH,
    SQUARE,
    Panels,
    Points,
    build_interval_panels,
    integrate_panels,
)
from twomeans_numeric.core.roots import find_bracketed_root
from twomeans_numeric.core.types import Array, IndexArray, Number
from twomeans_numeric.measures.axial import AxialMixture
from twomeans_numeric.measures.components import (
    EllipticalComponent,
    SkewNormalComponent,
    are_standard_copies,
)
from twomeans_numeric.measures.normal import NormalGroups
from twomeans_numeric.measures.regions import Regions
from twomeans_numeric.measures.spherical_group import get_spherical_group

# Where crossings of two densities are looked for, in units of a component's scale on a line.
GRID = np.sinh(np.linspace(-7, 7, 36))
# The outer integral's tolerance, relative to the usual one. Beside a critical height it converges
# too slowly for the usual error estimate, which only a second precision would reveal.
TOLERANCE_FACTORS = {False: 0.01, True: 30}
# Into how many parts a search for a change of the boundary's shape cuts each interval.
SECTION_COUNT = 8


def _find_basis(precision: Precision, vectors: Array) -> Array:
    """Return up to three orthonormal rows that span the vectors, as far as rounding shows."""
    basis: list[Array] = []
    squares = (vectors * vectors).sum(axis=1)
    threshold = squares.max() * (1000 * precision.eps) ** 2
    while len(basis) < 3 and squares.max() > threshold:
        basis.append(vectors[squares.argmax()] / precision.fn.sqrt(squares.max()))
        for direction in basis * 2:
            vectors = vectors - np.outer(vectors @ direction, direction)
        squares = (vectors * vectors).sum(axis=1)
    return np.array(basis) if basis else precision.to_array(np.eye(vectors.shape[1])[:1])


def _standardize_components(
    components: Sequence[EllipticalComponent],
) -> Sequence[EllipticalComponent]:
    """Return components with the same Bayes rate in the fewest coordinates.

    Scatters that are proportional become spherical, and only the span of the means and the slants
    stays active. Normal coordinates that all components share drop out.
    """
    first, precision = components[0], components[0].precision
    ratios = [item.scatter[0, 0] / first.scatter[0, 0] for item in components]
    for item, ratio in zip(components, ratios, strict=True):
        if (
            abs(item.scatter - ratio * first.scatter) > 8 * precision.eps * abs(item.scatter)
        ).any():
            return components
    means = np.array([first.whitening @ (item.mean - first.mean) for item in components])
    slopes = {
        j: item.slope @ first.root
        for j, item in enumerate(components)
        if isinstance(item, SkewNormalComponent)
    }
    basis = _find_basis(precision, np.array([*means, *slopes.values()]))
    is_shared = all(item.group.family.is_normal for item in components) and len(set(ratios)) == 1
    p = len(basis) if is_shared else first.group.p
    if len(basis) > 2 or (slopes and p > len(basis)):
        return components
    standardized: list[EllipticalComponent] = []
    for j, (item, ratio) in enumerate(zip(components, ratios, strict=True)):
        group = get_spherical_group(item.group.family, p, precision)
        arguments = group, basis @ means[j], np.eye(len(basis), dtype=int) * ratio
        standardized.append(
            SkewNormalComponent(*arguments, basis @ slopes[j])
            if j in slopes
            else EllipticalComponent(*arguments)
        )
    return standardized


def _build_line_panels(
    precision: Precision, breaks: Array, scale: Number, *, has_left_tail: bool = True
) -> Panels:
    """Give each row of ascending ``breaks`` an owner, and extend it to infinity."""
    parts = [build_interval_panels(precision, breaks)]
    owner, zero = np.arange(len(breaks)), breaks[:, 0] * 0
    for end, step in [(breaks[:, -1], scale), (breaks[:, 0], -scale)][: 1 + has_left_tail]:
        kind = np.full(len(owner), EXPONENTIAL)
        parts.append(
            Panels(owner, kind, owner >= 0, end - step, zero + step, zero, zero + FIRST_WIDTH)
        )
    panels = Panels(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(panels.owner, kind="stable")
    return Panels(*(column[order] for column in panels))


class _LineIntegrator:
    """Integrates the densities that are not the largest, on lines along the first coordinate.

    A line's height is its second coordinate, or its distance from the axis.
    """

    def __init__(self, components: Sequence[EllipticalComponent], weights: Array) -> None:
        self.components, self.precision = (
            components,
            components[0].precision,
        )
        self.log_weights = self.precision.fn.log(weights)
        self.transverse_count = components[0].transverse_count
        self.largest = self.precision.to_number(0)

    def _evaluate_group(
        self, group: int, x: Array, height: Array
    ) -> tuple[Array, Callable[[], Array]]:
        """Return the weighted log density, and a function that returns its slope along the line."""
        component = self.components[group]
        offset = [part - mean for part, mean in zip([x, height], component.mean, strict=False)]
        values = component.evaluate_density(offset, height * height)
        return values.log_density + self.log_weights[group], lambda: values.compute_gradient()[0][0]

    def _locate_peaks(self, height: Array) -> list[tuple[Array, Number]]:
        """Return where each component has its mode on each line, and its scales there."""
        peaks = []
        for component in self.components:
            inverse = component.whitening[:, 0] @ component.whitening
            mode = component.mean[0] + height * 0
            if component.dimension == 2:
                mode = mode - (height - component.mean[1]) * (inverse[1] / inverse[0])
            radii = np.exp(component.group.profile.peaks) / component.group.p**0.5
            peaks += [
                (mode, self.precision.to_number(radius) / inverse[0] ** 0.5) for radius in radii
            ]
        return peaks

    def _find_crossings(
        self, pair: tuple[int, int], grid: Array, height: Array
    ) -> tuple[IndexArray, Array]:
        """Return the line and the position of each point where the two groups are as dense."""
        precision = self.precision

        def evaluate_ratio(x: Array, heights: Array) -> tuple[Array, Array]:
            (first, first_slope), (second, second_slope) = (
                self._evaluate_group(j, x, heights) for j in pair
            )
            # Near a double root, Newton's method would cycle on the rounding errors.
            ratio, rounding = first - second, 16 * precision.eps * (1 + abs(first))
            return np.where(abs(ratio) < rounding, ratio * 0, ratio), first_slope() - second_slope()

        # Two crossings between neighbours in the grid have an extremum between them.
        ratio, slope = evaluate_ratio(grid, height[:, None])
        line, index = np.nonzero(
            ((slope[:, :-1] * ratio[:, :-1] < 0) & (slope[:, 1:] * ratio[:, 1:] > 0))
            & (ratio[:, :-1] * ratio[:, 1:] > 0)
        )
        low, high, is_rising = grid[line, index], grid[line, index + 1], slope[line, index] > 0
        for _ in range(precision.digits if len(line) else 0):
            middle = (low + high) / 2
            is_before = (evaluate_ratio(middle, height[line])[1] > 0) == is_rising
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        is_crossed = (evaluate_ratio(low, height[line])[0] > 0) == is_rising
        line, index, middle = line[is_crossed], index[is_crossed], low[is_crossed]
        single, position = np.nonzero((ratio[:, :-1] > 0) != (ratio[:, 1:] > 0))
        # Each bracket starts at a point of the grid, where the sign is known.
        lines, starts = (
            np.concatenate([single, line, line]),
            np.concatenate([position, index, index + 1]),
        )
        low, signs = grid[lines, starts], np.where(ratio[lines, starts] > 0, 1, -1)
        step = np.concatenate([grid[single, position + 1], middle, middle]) - low

        def evaluate_bracket(fraction: Array) -> tuple[Array, Array]:
            value, derivative = evaluate_ratio(low + step * fraction, height[lines])
            return value * signs, derivative * signs * step

        return lines, low + step * find_bracketed_root(
            precision, evaluate_bracket, low * 0 + 0.5, 1, 1
        )

    def _iterate_crossings(self, height: Array) -> Iterator[tuple[IndexArray, Array]]:
        """Yield, for each pair of groups, the lines and positions where it shares a boundary."""
        grids = [mode[:, None] + scale * GRID for mode, scale in self._locate_peaks(height)]
        grid, groups = np.sort(np.hstack(grids), axis=1), range(len(self.components))
        for pair in combinations(groups, 2):
            lines, crossings = self._find_crossings(pair, grid, height)
            logs = np.array([self._evaluate_group(j, crossings, height[lines])[0] for j in groups])
            is_boundary = np.isin(logs.argmax(axis=0), pair)
            yield lines[is_boundary], crossings[is_boundary]

    def _find_critical_heights(self, breaks: Array) -> Array:
        """Return the heights at which a line touches the boundary, or meets a corner of it."""
        fractions = self.precision.to_array(np.arange(SECTION_COUNT + 1)) / SECTION_COUNT
        low, high = breaks[:-1], breaks[1:]
        # An error e in such a height changes the integral by about e**2.5.
        for _ in range(self.precision.digits // 2 + 1):
            if not len(low):
                break
            heights = low[:, None] + np.outer(high - low, fractions)
            lines = np.concatenate([item[0] for item in self._iterate_crossings(heights.ravel())])
            counts = np.bincount(lines, minlength=heights.size).reshape(heights.shape)
            row, column = np.nonzero(np.diff(counts))
            # Rounding may make a count flicker, where two densities are nearly equal on a line.
            row, column = row[: 4 * len(breaks)], column[: 4 * len(breaks)]
            low, high = heights[row, column], heights[row, column + 1]
        return np.asarray((low + high) / 2)

    def integrate_lines(self, height: Array, log_factor: Array) -> Array:
        """Return the integral on each line, times the exponential of ``log_factor``."""
        precision, peaks = self.precision, self._locate_peaks(height)
        columns = [mode + scale * multiple for mode, scale in peaks for multiple in (-8, 0, 8)]
        for lines, crossings in self._iterate_crossings(height):
            while len(lines):
                present, first = np.unique(lines, return_index=True)
                columns.append(columns[0].copy())
                columns[-1][present] = crossings[first]
                lines, crossings = np.delete(lines, first), np.delete(crossings, first)

        def compute_integrand(points: Points) -> list[Array]:
            x, line = points.position, points.owner[:, None]
            logs = [
                self._evaluate_group(j, x, height[line])[0] for j in range(len(self.components))
            ]
            lesser = np.sort(logs, axis=0)[:-1] + log_factor[line]
            return [precision.fn.exp(lesser).sum(axis=0) * points.jacobian]

        def get_error_scale(norms: Array) -> Array:
            self.largest = max(self.largest, norms.max())
            return np.asarray(norms * 0 + self.largest)

        breaks = np.sort(np.stack(columns, axis=1), axis=1)
        panels = _build_line_panels(precision, breaks, max(scale for _, scale in peaks))
        return np.asarray(
            integrate_panels(precision, compute_integrand, panels, len(height), get_error_scale)[0]
        )

    def integrate_plane(self) -> Number:
        precision, count, breaks = self.precision, self.transverse_count, []
        for component in self.components:
            scale = precision.fn.sqrt(component.scatter[-1, -1])
            steps = [
                point * scale * multiple
                for point in component.group.breakpoints
                for multiple in (0, 1, 6)
            ]
            breaks += (
                steps
                if count
                else [component.mean[1] + s * step for step in steps for s in (-1, 1)]
            )

        def compute_integrand(points: Points) -> list[Array]:
            height = points.position
            log_factor = precision.fn.log(points.jacobian + height * 0)
            if count > 1:
                log_factor = log_factor + (count - 1) * precision.fn.log(height)
            return [self.integrate_lines(height.ravel(), log_factor.ravel()).reshape(height.shape)]

        row = np.unique(breaks)
        scale, beyond = (row[-1] - row[0]) / 6, np.array([1, 3, 10, 100])
        outer = [row[-1] + scale * beyond, *([] if count else [row[0] - scale * beyond])]
        critical = self._find_critical_heights(
            np.unique(np.concatenate([row, (row[:-1] + row[1:]) / 2, *outer]))
        )
        # The tails start beyond every critical height.
        row = np.unique([*row, *critical])
        row = np.unique([*row, row[-1] + scale, row[0] - scale * (not count)])
        is_critical = (row[:, None] == critical).any(axis=1)
        row = np.unique(
            np.append(row, ((row[:-1] + row[1:]) / 2)[is_critical[:-1] & is_critical[1:]])
        )
        panels = _build_line_panels(precision, row[None], scale, has_left_tail=not count)
        # From a critical height, the boundary moves like a square root.
        for index in np.flatnonzero((row[:, None] == critical).any(axis=1)):
            panels.kind[index - 1 : index + 1] = SQUARE
            panels.anchor[index - 1], panels.length[index - 1] = (
                row[index],
                -panels.length[index - 1],
            )
        return integrate_panels(
            precision,
            compute_integrand,
            panels,
            1,
            lambda norms: norms * TOLERANCE_FACTORS[precision.is_multiple],
        )[0, 0]


def compute_error_rate(components: Sequence[EllipticalComponent], weights: Array) -> Number:
    """Return the least error rate of any rule."""
    precision = components[0].precision
    if len(components) == 1:
        return precision.to_number(0)
    components = _standardize_components(components)
    first, means = components[0], np.array([component.mean for component in components])
    if first.dimension <= 2 and are_standard_copies(components):
        if first.group.family.is_normal:
            return NormalGroups(precision, first.group.p, means, weights).compute_bayes_error_rate()
        if means.shape == (2, 1):
            return AxialMixture(first.group, means, weights).compute_bayes_error_rate()
    if first.dimension + bool(first.transverse_count) > 2:
        raise UndefinedResultError(
            f"the Bayes error rate of this model at p = {first.group.p} is an integral over more "
            "than two coordinates. It needs proportional scatters with means on a line, or normal "
            "and skew-normal components with one scatter whose means and skewness span a plane"
        )
    integrator, zero = _LineIntegrator(components, weights), precision.to_array([0])
    return (
        integrator.integrate_lines(zero, zero)[0]
        if first.group.p == 1
        else integrator.integrate_plane()
    )


def is_bayes_partition(
    groups: Sequence[tuple[EllipticalComponent, Number]], partition: Regions, resolution: Number
) -> bool:
    """Return whether the Bayes rule gives Voronoi cell i to the component and weight ``groups[i]``.

    The weighted densities must be equal at points of every facet. At points near each component
    and far into its tails, none may exceed that of the point's cell.
    """
    first, facets, rng = groups[0][0], partition.facets, np.random.default_rng(0)
    precision, sites = first.precision, partition.anchors + partition.offsets
    radii = np.geomspace(0.1, 300, 120)

    def draw_steps(component: EllipticalComponent) -> tuple[Array, Array]:
        steps = precision.to_array(
            rng.standard_normal((len(radii), first.dimension + 1)) * radii[:, None]
        )
        return steps[:, 1:].dot(component.root.T), steps[:, 0] ** 2 * first.transverse_count

    def is_densest(cells: Array, points: Array, squares: Array) -> bool:
        logs = np.array(
            [
                item.compute_log_density(points.T, squares) + precision.fn.log(weight)
                for item, weight in groups
            ]
        )
        own = logs[cells, np.arange(len(points))]
        slack = 100 * resolution * (1 + abs(own) + abs(points - first.mean).sum(axis=1))
        return bool((~(logs.max(axis=0) - own > slack)).all())

    for index in np.flatnonzero(facets.end - facets.start > 10 * resolution):
        (steps, squares), normal = draw_steps(first), facets.normal[index]
        steps = steps - np.outer(steps @ normal, normal)
        if first.dimension == 2:
            tangent = facets.tangent[index]
            steps = np.outer(
                np.clip(steps @ tangent, facets.start[index], facets.end[index]), tangent
            )
        if not is_densest(
            facets.region[index], facets.anchor[index] + facets.offset[index] + steps, squares
        ):
            return False
    for component, _ in groups:
        steps, squares = draw_steps(component)
        points = component.mean + steps
        if not is_densest(
            ((points[:, None] - sites) ** 2).sum(axis=-1).argmin(axis=1), points, squares
        ):
            return False
    return True
