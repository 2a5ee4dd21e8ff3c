"""Adaptive Gauss quadrature of many integrals at once, in any precision.

Every panel has an owner: the index of its integral. A double integral is an integrand that
integrates again, with one owner for each of its nodes.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.errors import EvaluationLimitError, PrecisionError
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number

# A panel's points are anchor + length * f(a), f being one of these, for a in (low, low + width).
LINEAR, SQUARE, EXPONENTIAL = range(3)
# An interval whose ends differ by more than this factor is spaced by the logarithm.
MAX_LINEAR_RATIO = 6
FIRST_WIDTH, WIDTH_GROWTH = 2, 3
MAX_ROUNDS, MAX_NODES = 400, 3_000_000


class NodeBudget:
    """A limit on the nodes of all integrals within one context, weighted by their cost."""

    def __init__(self, max_nodes: int, advice: str = "") -> None:
        self._max_nodes, self._advice, self._node_count = max_nodes, advice, 0.0

    def count_nodes(self, precision: Precision, count: int) -> None:
        self._node_count += count * precision.relative_cost
        if self._node_count > self._max_nodes:
            raise EvaluationLimitError(
                f"quadrature at {precision.digits} digits exceeds max_nodes={self._max_nodes}"
                + self._advice
            )


NODE_BUDGET: ContextVar[NodeBudget | None] = ContextVar("node_budget", default=None)


class Points(NamedTuple):
    """One row of nodes for each panel. ``step`` is the distance from the anchor, unrounded."""

    owner: Array
    anchor: Array
    step: Array
    jacobian: Array  # the integrand multiplies by this

    @property
    def position(self) -> Array:
        return self.anchor + self.step


class Panels(NamedTuple):
    """Sorted by owner. An open panel is followed by wider ones until the integrand vanishes."""

    owner: Array
    kind: Array
    is_open: Array
    anchor: Array
    length: Array
    low: Array
    width: Array

    def map_nodes(self, precision: Precision, nodes: Array) -> Points:
        """Map nodes in (0, 1) into every panel."""
        mapped = self.low[:, None] + self.width[:, None] * nodes
        jacobian = abs(self.length * self.width)[:, None]
        if self.kind.any():
            slope = np.ones_like(mapped)
            square, exponential = self.kind == SQUARE, self.kind == EXPONENTIAL
            slope[square], mapped[square] = 2 * mapped[square], mapped[square] ** 2
            slope[exponential] = mapped[exponential] = precision.fn.exp(mapped[exponential])
            jacobian = jacobian * slope
        return Points(self.owner, self.anchor[:, None], self.length[:, None] * mapped, jacobian)

    def refine_panels(self, split: Array, extend: Array) -> Panels:
        """Return both halves of each panel in ``split``, and each successor in ``extend``."""
        parent, role = np.nonzero(np.stack([split, split, extend], axis=1))
        children = Panels(*(column[parent] for column in self))
        is_successor = role == 2
        width = np.where(is_successor, children.width * WIDTH_GROWTH, children.width / 2)
        low = children.low + np.where(is_successor, children.width, width * role)
        return children._replace(is_open=is_successor, low=low, width=width)

    def append_successors(self, count: int) -> Panels:
        """Add ``count`` successors to each open panel at once, which saves as many rounds."""
        parent, rank = np.nonzero(np.arange(count + 1) <= count * self.is_open[:, None])
        panels, growth = Panels(*(column[parent] for column in self)), WIDTH_GROWTH**rank
        return panels._replace(
            is_open=panels.is_open & (rank == count),
            low=panels.low + panels.width * ((growth - 1) // (WIDTH_GROWTH - 1)),
            width=panels.width * growth,
        )


def build_interval_panels(precision: Precision, breaks: Array, *, graded: bool = False) -> Panels:
    """Give each row of ascending ``breaks`` an owner. If ``graded``, the last may be infinite."""
    owner, column = np.nonzero(breaks[:, 1:] > breaks[:, :-1])
    low, high = breaks[owner, column], breaks[owner, column + 1]
    zero = np.full(len(owner), precision.to_number(0))
    is_unbounded, kind = high == np.inf, np.zeros(len(owner), int)
    anchor, length, width = low.copy(), high - low, zero + 1
    if graded:
        wide = (low > 0) & (high > MAX_LINEAR_RATIO * low)
        kind[wide], anchor[wide], length[wide] = EXPONENTIAL, zero[wide], low[wide]
        width[wide] = precision.fn.log(high[wide] / low[wide])
        width[is_unbounded] = precision.to_number(FIRST_WIDTH)
    return Panels(owner, kind, is_unbounded, anchor, length, zero, width)


class RadialInterval(NamedTuple):
    """From ``start`` ≥ 0 to ``end``.

    The integrand may have any power singularity at the ``singularities``, and behaves like a
    square root just beyond the ``branch_points``.
    """

    breaks: Iterable[Number]
    end: Number = np.inf
    singularities: Collection[Number] = (0,)
    branch_points: Collection[Number] = ()
    start: Number = 0


def _split_interval(precision: Precision, interval: RadialInterval) -> Iterator[tuple[Number, ...]]:
    breaks, end, singularities, branch_points, start = interval
    inside = {point for point in (*breaks, *singularities, *branch_points) if start < point < end}
    for low, high in pairwise([start, *sorted(inside), end] if start < end else []):
        middle = min((low + high) / 2, 2 * low) if low else high / 2
        if high in singularities:
            edge = max(middle, high / 2)
            yield EXPONENTIAL, True, high, edge - high, 0, -FIRST_WIDTH
            high = edge
        if low in singularities or low in branch_points:
            edge = min(high, 3 * low) if low else high
            if low in singularities:
                yield EXPONENTIAL, True, low, edge - low, 0, -FIRST_WIDTH
            else:
                yield SQUARE, False, low, edge - low, 0, 1
            low = edge
        if high == np.inf:
            yield EXPONENTIAL, True, 0, low, 0, FIRST_WIDTH
        elif low and high > MAX_LINEAR_RATIO * low:
            yield EXPONENTIAL, False, 0, low, 0, precision.fn.log(high / low)
        elif high > low:
            yield LINEAR, False, low, high - low, 0, 1


def build_radial_panels(precision: Precision, intervals: Sequence[RadialInterval]) -> Panels:
    """Give each interval an owner."""
    rows = [
        (owner, *row)
        for owner, interval in enumerate(intervals)
        for row in _split_interval(precision, interval)
    ]
    columns = list(zip(*rows, strict=True))
    return Panels(*map(np.array, columns[:3]), *map(precision.to_array, columns[3:]))


def apply_log_weight(
    precision: Precision, values: Sequence[Number], log_weight: Array, factor: Array
) -> Array:
    """Return each of ``values`` times exp(log_weight) times ``factor``."""
    weight = precision.fn.exp(log_weight) * factor
    weighted = np.empty((len(values), *weight.shape), precision.dtype)
    for row, value in zip(weighted, values, strict=True):
        np.multiply(value, weight, out=row)
    if (underflows := log_weight < precision.min_log_weight / 2.2).any():
        # A weight that underflows may still meet a huge value, so apply it in two halves.
        # Below min_log_weight even an overflowed value counts as zero.
        logs = log_weight[underflows]
        half = precision.fn.exp(logs / 2)
        rest = half * np.broadcast_to(factor, underflows.shape)[underflows]
        is_zero = logs < precision.min_log_weight
        for row, value in zip(weighted, values, strict=True):
            product = np.broadcast_to(value, underflows.shape)[underflows] * half * rest
            row[underflows] = np.where(is_zero, 0, product)
    return weighted


def _build_owner_sum(owner: Array, owner_count: int) -> Callable[[Array], Array]:
    """Return the function that sums an array's last axis over each owner's panels."""
    if len(owner) == owner_count and (owner == np.arange(owner_count)).all():
        return lambda values: values
    starts = np.searchsorted(owner, np.arange(owner_count + 1))
    (present,) = np.nonzero(starts[1:] > starts[:-1])

    def sum_by_owner(values: Array) -> Array:
        sums = np.zeros((len(values), owner_count), values.dtype)
        sums[:, present] = np.add.reduceat(values, starts[present], axis=1)
        return sums

    return sum_by_owner


def integrate_panels(
    precision: Precision,
    integrand: Callable[[Points], Sequence[Array] | Array],
    panels: Panels,
    owner_count: int = 1,
    get_error_scale: Callable[[Array], Array] = lambda norms: norms,
) -> Array:
    """Return the integrals, indexed by component and owner.

    Errors count relative to ``get_error_scale`` of the integrals of the absolute values.
    """
    nodes, weights, projections = precision.get_gauss_rule(max(30, round(1.1 * precision.digits)))
    rule = np.column_stack([weights, projections])
    # The last Legendre coefficients overstate the error of a smooth integrand, which is about
    # their square. A hidden singularity breaks that; with more digits a second precision would
    # reveal it, so only float64 takes the cautious exponent.
    error_exponent = 0.8 if precision.is_multiple else 0.4
    rtol = 10.0 ** (2 - precision.digits)
    total = accepted_norms = np.zeros((1, owner_count), precision.dtype)
    for _ in range(MAX_ROUNDS):
        if len(panels.owner) * len(nodes) > MAX_NODES:
            break
        if budget := NODE_BUDGET.get():
            budget.count_nodes(precision, len(panels.owner) * len(nodes))
        values = np.asarray(integrand(panels.map_nodes(precision, nodes)))
        sums, magnitudes = values @ rule, abs(values)
        norms = magnitudes @ weights
        if not (norms < np.inf).all():
            raise PrecisionError(f"an integrand overflows at {precision.digits} digits")
        sum_by_owner = _build_owner_sum(panels.owner, owner_count)
        scale = get_error_scale(accepted_norms + sum_by_owner(norms))
        scale = scale[:, panels.owner] + precision.tiny
        remainder = abs(sums[..., 1]) + abs(sums[..., 2])
        decay = (remainder / (norms + precision.tiny)).astype(float)
        split = ((remainder / scale).astype(float) * decay**error_exponent > rtol).any(axis=0)
        extend = panels.is_open & (magnitudes[..., -1] > rtol * scale).any(axis=0)
        total = total + sum_by_owner(sums[..., 0] * ~split)
        if not (split.any() or extend.any()):
            return total
        accepted_norms = accepted_norms + sum_by_owner(norms * ~split)
        panels = panels.refine_panels(split, extend)
        if abs(panels.low).max() > (max_log := 10**6 if precision.is_multiple else 240):
            raise PrecisionError(
                f"an integral is infinite, or converges too slowly: its tail exceeds rtol={rtol:g} "
                f"where the logarithm of the variable is {max_log}"
            )
    raise PrecisionError(
        f"quadrature did not reach rtol={rtol:g} within max_nodes={MAX_NODES} "
        f"and max_rounds={MAX_ROUNDS}"
    )
