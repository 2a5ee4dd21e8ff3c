"""Heavy libraries load only when a call needs them."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("import twomeans.cli", "numpy"),
        ("import twomeans as tm; tm.a_loss(3); tm.a_loss(3, penalty='medoids')", "mpmath"),
    ],
)
def test_heavy_imports_are_lazy(program, absent):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"], text=True
    )
    assert not {absent, "sympy", "numba", "matplotlib", "pandas", "sklearn"} & set(listing.split())
