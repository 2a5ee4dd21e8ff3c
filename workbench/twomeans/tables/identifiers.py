"""Numeric columns that identify rows. A name is considered only if the values are integers."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_IDENTIFIER_NAME = re.compile(
    r"(?i:((.*[\W_])?id|index|idx|row(names?)?|obs|nr|no\.|#|year|month|date|subj(ect)?"
    r"|participant|patient|respondent|specimen|sample|record|case)"
    r"[ _.-]*(id|no|nr|num(ber)?)?[.#:]*)|No|.*[a-z]I[Dd]#?"
)
# What pandas and readr substitute for an empty name.
_GENERATED_NAME = re.compile(r"|Unnamed: [\d.]+|level_\d+|\.\.\.\d+")


def is_counter(values: NDArray[np.float64], min_length: int = 5) -> bool:
    """Test for counting from 0 or 1, with restarts as after `pandas.concat`."""
    if len(values) < min_length or values[0] not in (0, 1):
        return False
    restarts = values[1:][np.diff(values) != 1]
    run_length = len(values) / (len(restarts) + 1)
    return bool((restarts == values[0]).all()) and run_length >= min(3, min_length)


def find_identifiers(columns: Mapping[int, NDArray[np.float64]], names: Sequence[str]) -> set[int]:
    """Return the keys of the `columns` that identify rows. `names` is the whole header."""
    identifiers = set[int]()
    for position, (index, column) in enumerate(columns.items()):
        values, name = column[np.isfinite(column)], names[index]
        is_leading = position == len(identifiers)
        if (values != values.round()).any():
            is_identifier = is_leading and not name
            if is_identifier and not (np.diff(values) > 0).all():  # unlike an index of times
                raise ValueError(
                    f"column #{index + 1} has no name and non-integer values, so it may be row "
                    "names or a measurement; name it, or list the measurements in --columns"
                )
        elif _IDENTIFIER_NAME.fullmatch(name) or (is_leading and _GENERATED_NAME.fullmatch(name)):
            is_identifier = True
        else:
            # R substitutes X or X1 for an empty name; beside Y or X2, it is a variable.
            is_unnamed = bool(re.fullmatch(r"X(1|\.\d+)?", name)) and not {"Y", "X2"} & {*names}
            is_last = position == len(columns) - 1
            is_identifier = is_leading and not is_last and _is_index(values, is_unnamed)
        if is_identifier:
            identifiers.add(index)
    return identifiers


def _is_index(values: NDArray[np.float64], is_unnamed: bool) -> bool:
    """Test integers for row numbers, possibly shuffled, filtered or offset."""
    ordered, count = np.sort(values), len(values)
    if not count or ordered[0] < 0 or (ordered[1:] == ordered[:-1]).any():
        return is_counter(values)
    is_filtered = count >= 20 and ordered[-1] <= 2 * count and (values == ordered).all()
    # The mean number of tied pairs in a measurement with this range is at least this.
    expected_ties = count * (count - 1) / 2 / (ordered[-1] - ordered[0] + 1)
    return bool(is_unnamed or is_counter(ordered) or is_filtered or expected_ties >= 20)
