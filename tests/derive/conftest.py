from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import cubature

from twomeans_derive import quantities, work_limit
from twomeans_derive.population import Population


def integrate_box(integrand, lower, upper):
    # SciPy's cubature reflects the limits (-inf, b) but not the integrand, so that is done here.
    signs = np.where(np.isinf(lower), -1, 1)
    ends = np.sort([signs * lower, signs * upper], axis=0)
    with np.errstate(all="ignore"):
        result = cubature(
            lambda x: np.nan_to_num(integrand(*(signs * x).T)), *ends, rtol=1e-7, atol=1e-9
        )
    return float(result.estimate)


@cache
def integrate_expression(expression, variables, lower, upper):
    integrand = sp.lambdify(variables, expression, "scipy", cse=True)
    return sp.Float(integrate_box(integrand, np.array(lower), np.array(upper)))


def substitute_numbers(formula, values):
    values = {key: sp.S(value) for key, value in values.items()}
    # Integrals over the radius can occur inside the others.
    for integral in sorted(formula.atoms(sp.Integral), key=lambda item: item.count(sp.Integral)):
        variables, *limits = zip(*integral.limits, strict=True)
        lower, upper = (tuple(float(end.xreplace(values)) for end in ends) for ends in limits)
        values[integral] = integrate_expression(
            integral.function.xreplace(values), variables, lower, upper
        )
    result = formula.xreplace(values)
    return bool(result) if result in (sp.true, sp.false) else np.array(result.evalf(), float)


@pytest.fixture
def fast_derivation(monkeypatch):
    """Count no calls, and solve each model once per test. Other tests take the default path."""
    populations = {}

    def get_population(definition, *settings):
        # A definition is not hashable. The stored population keeps it, and so its id, alive.
        if (key := (id(definition), *settings)) not in populations:
            populations[key] = Population(definition, *settings)
        return populations[key]

    monkeypatch.setattr(quantities, "Population", get_population)
    monkeypatch.setattr(work_limit, "try_within_budget", lambda compute, max_calls: compute())


@pytest.fixture
def evaluate_formula():
    """Substitute numbers in a formula, with each integral done by vectorised cubature."""
    return substitute_numbers
