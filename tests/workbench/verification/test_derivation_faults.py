"""Verification detects a fault that is injected into a derivation."""

import pytest

# Only the curves are derived again.
REGENERATE = """
from pathlib import Path
from twomeans_derive.codegen.curves import describe_curves
from twomeans_derive.codegen.printer import format_module
Path("twomeans_generated/curves.py").write_text(format_module(describe_curves()), "utf-8")
"""


@pytest.mark.parametrize(
    ("file", "function", "old", "new", "affects_random_sizes"),
    [
        ("asymptotics.py", "derive_meat_entry", "total -= fixed", "total += fixed", False),
        ("calculus/boundary.py", "differentiate_integral", "+ sum(", "+ 0 * sum(", True),
    ],
    ids=["flipped sign", "dropped surface term"],
)
def test_fault_in_derivation_is_detected(
    package_copy, file, function, old, new, affects_random_sizes
):
    package_copy.edit_function(f"twomeans_derive/{file}", function, old, new)
    process = package_copy.run_python("-c", REGENERATE)
    assert process.returncode == 0, process.stderr
    misses = [m for m in package_copy.verify("curves: 2-means").misses if "derivation error" in m]
    assert any("fixed" in miss for miss in misses)
    assert any("mixture" in miss for miss in misses) == affects_random_sizes
