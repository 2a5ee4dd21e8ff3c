"""A synthetic table on which to try the commands."""

import numpy as np

LABEL = "variety"
FAULTY_ROW = 17


def generate_example_csv() -> str:
    """Return two varieties of 40 pods each. One length begins with a 1 in place of a 4."""
    rng = np.random.default_rng(2)
    varieties = np.repeat([0, 1], 40)
    sizes = np.array([[44.0, 24.0], [55.0, 28.0]])[varieties] + rng.normal(0, [3, 2], (80, 2))
    sizes[FAULTY_ROW - 1, 0] -= 30
    lines = (
        f"{('early', 'late')[variety]},{length:.1f},{width:.1f}\n"
        for variety, (length, width) in zip(varieties, sizes, strict=True)
    )
    return f"{LABEL},length_mm,width_mm\n{''.join(lines)}"
