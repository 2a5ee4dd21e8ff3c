"""Integrals over regions bounded by conics, against identities that hold for any such region."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from twomeans.resolve import resolve_family
from twomeans_numeric.core.precision import FLOAT64
from twomeans_numeric.measures.conic import SphericalDensity
from twomeans_numeric.measures.conic_curves import compute_level_gradient
from twomeans_numeric.measures.conic_quadrature import RegionQuadrature
from twomeans_numeric.measures.spherical_group import get_spherical_group


@pytest.fixture(autouse=True)
def activate_float64():
    with FLOAT64.activate():
        yield


def build_quadrature(levels, family="normal", mean=(0.5, -1)):
    density = SphericalDensity(get_spherical_group(resolve_family(family), 2), np.array(mean))
    return RegionQuadrature(FLOAT64, density, np.array(levels, float))


def integrate_mass(quadrature):
    return quadrature.integrate_interior(lambda _: [1], 1)[0]


def test_disc_has_the_noncentral_chi_square_probability():
    mass = integrate_mass(build_quadrature([[-4, 0, 0, 1, 0, 1]]))
    assert mass == pytest.approx(stats.ncx2.cdf(4, 2, 1.25), rel=1e-13)


@pytest.mark.parametrize("seed", range(16))
def test_regions_partition_the_plane_and_satisfy_the_divergence_theorem(seed):
    levels = np.random.default_rng(seed).normal(size=(2, 6))
    # Lines, and conics that are nearly straight, whose branch points are far away.
    levels[:, 3:] *= [[seed % 3 != 0], [1e-7 if seed % 4 == 1 else 1]]
    family = ("normal", "student(3)")[seed % 2]
    signs = np.array(list(product((1, -1), repeat=2)))[..., None]
    parts = [build_quadrature(levels * sign, family) for sign in signs]
    assert sum(map(integrate_mass, parts)) == pytest.approx(1, abs=1e-12)

    density = parts[0].density

    def integrate_outflow(side):
        def compute_normal(offset):
            point = np.array(offset) + density.mean[:, None]
            gradient = compute_level_gradient(levels[side], *point)
            return np.array(gradient) / np.hypot(*gradient)

        return parts[0].integrate_face(compute_normal, 2, side)

    interior = parts[0].integrate_interior(density.compute_log_gradient, 2)
    np.testing.assert_allclose(integrate_outflow(0) + integrate_outflow(1), interior, atol=1e-11)


def test_coincident_lines_give_each_adjacent_region_one_face():
    line = np.array([0.3, 1, 2, 0, 0, 0])
    lengths = [
        [quadrature.integrate_face(lambda _: [1], 1, side)[0] for side in (0, 1)]
        for signs in product((1, -1), repeat=2)
        for quadrature in [build_quadrature([signs[0] * line, 3 * signs[1] * line])]
    ]
    # In the limit of two parallel lines, each of them bounds two regions.
    expected = 2 * stats.norm.pdf(1.2 / 5**0.5)
    np.testing.assert_allclose(np.sum(lengths, axis=0), expected, rtol=1e-13)
