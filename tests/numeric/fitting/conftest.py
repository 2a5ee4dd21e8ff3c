import numba
import numpy as np
import pytest


@numba.njit
def invoke_callback(callback, table, parameters):
    callback(table, parameters)


@pytest.fixture
def call_penalty():
    """Call a penalty's callback as a kernel does. Returns the value, slope and curvature."""

    def tabulate_penalty(callback, distances, parameters):
        table = np.empty((4, len(distances)))
        table[0] = distances
        invoke_callback(callback, table, np.array(parameters, float))
        return table[1:]

    return tabulate_penalty
