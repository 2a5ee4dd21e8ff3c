"""``tm.sweep``."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd
lazy from rich.console import Console
lazy from rich.progress import track

from twomeans.analysis import Analysis, Model, analyze
from twomeans.models import Mixture
from twomeans.resolve import resolve_family, resolve_penalty
from twomeans_numeric.core import validation
from twomeans_numeric.core.tasks import run_tasks
from twomeans_numeric.core.types import Number
from twomeans_numeric.models import KMeansMethod, validate_method, validate_sampling

MAX_ROW_COUNT = 10**6
MAX_ENTRY_COUNT = 1000
# On fewer rows, worker processes take longer to start than they save.
MIN_PARALLEL_ROW_COUNT = 500

_MODEL_ARGUMENTS = tuple(inspect.signature(Mixture).parameters)
_ARGUMENTS = (*_MODEL_ARGUMENTS, *inspect.signature(analyze).parameters)
_QUANTITIES = [
    name
    for name, member in inspect.getmembers(Analysis)
    if isinstance(member, property | cached_property) and not name.startswith("_")
]


def _validate_model(model: object) -> None:
    if not isinstance(model, Model.__value__):
        raise ValueError(f"model must be a model of analyze; got {validation.format_value(model)}")


# A value that is invalid whatever the other arguments are is an error, not a row with a reason.
_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "model": _validate_model,
    "delta": partial(validation.validate_positive, "delta"),
    "p": validation.validate_dimension,
    "pi1": partial(validation.validate_proportion, "pi1"),
    "sigma": partial(validation.validate_positive, "sigma"),
    "family": resolve_family,
    "penalty": resolve_penalty,
    "trim": lambda trim: KMeansMethod.from_arguments(resolve_penalty("means"), trim),
    "sampling": validate_sampling,
    "digits": validation.validate_digits,
    "k": lambda k: k is None or validation.validate_integer("k", k, 1, validation.MAX_DIMENSION),
    "method": partial(validate_method, "method"),
}
_NUMBER_TYPES = dict.fromkeys(("delta", "pi1", "sigma", "trim"), float) | dict.fromkeys(
    ("p", "k", "digits"), int
)


class _Row(NamedTuple):
    # Each quantity's entries, by their index; that of a scalar is ().
    entries: dict[str, dict[tuple[int, ...], Number]]
    reason: str


def _evaluate_row(quantities: Sequence[str], arguments: dict[str, Any]) -> _Row:
    options = {name: value for name, value in arguments.items() if name not in _MODEL_ARGUMENTS}
    try:
        if "model" not in options:
            options["model"] = Mixture(
                **{name: arguments[name] for name in arguments - options.keys()}
            )
        result = analyze(**options)
    except ValueError as error:
        return _Row({}, str(error))
    entries, reasons = {}, []
    for name in quantities:
        try:
            values = np.asarray(getattr(result, name))
        except ValueError as error:
            reasons.append(str(error))
            continue
        if values.size > MAX_ENTRY_COUNT:
            reasons.append(f"{name} has {values.size:,} entries; the limit is {MAX_ENTRY_COUNT:,}")
        else:
            entries[name] = dict(np.ndenumerate(values if values.dtype == object else values * 1.0))
    return _Row(entries, "; ".join(dict.fromkeys(reasons)))


def _list_values(name: str, values: object) -> list[Any]:
    is_scalar = isinstance(values, str) or getattr(values, "ndim", None) == 0
    if is_scalar or not isinstance(values, Iterable):
        return [values]
    if not (items := list(islice(values, MAX_ROW_COUNT + 1))):
        raise ValueError(f"{name} must not be empty")
    return items


def _build_axes(arguments: Mapping[str, object]) -> dict[str, list[Any]]:
    axes = {
        validation.validate_choice("each keyword of sweep", name, _ARGUMENTS): _list_values(name, v)
        for name, v in arguments.items()
    }
    if "model" in axes and (names := [name for name in _MODEL_ARGUMENTS if name in axes]):
        raise ValueError(f"{', '.join(names)} must be omitted if model is given")
    if not axes.keys() & {"delta", "model"}:
        raise ValueError("sweep needs delta, or model")
    if math.prod(map(len, axes.values())) > MAX_ROW_COUNT:
        raise ValueError(f"the grid exceeds the limit of {MAX_ROW_COUNT:,} rows")
    for name in _VALIDATORS.keys() & axes:
        for value in axes[name]:
            _VALIDATORS[name](value)
    return axes


def _convert_label(name: str, value: object) -> object:
    """An argument as its column shows it."""
    if name not in _NUMBER_TYPES:
        return str(value)
    return (
        math.nan if value is None else _NUMBER_TYPES[name](validation.parse_fraction(name, value))
    )


def _build_frame(
    axes: Mapping[str, list[Any]], quantities: Sequence[str], rows: Sequence[_Row]
) -> pd.DataFrame:
    labels = [[_convert_label(name, value) for value in values] for name, values in axes.items()]
    columns = dict(zip(axes, map(list, zip(*product(*labels), strict=True)), strict=True))
    for name in quantities:
        cells = [row.entries.get(name, {}) for row in rows]
        for index in sorted(set().union(*cells)) or [()]:
            header = "_".join([name, *map(str, index)])
            columns[header] = [cell.get(index, math.nan) for cell in cells]
    return pd.DataFrame(columns | {"reason": [row.reason for row in rows]})


def _show_bar(rows: Iterable[_Row], total: int) -> Iterable[_Row]:
    return track(rows, "Sweeping", total, console=Console(stderr=True))


def sweep(
    quantities: str | Sequence[str] = ("a_loss", "error_rate"),
    *,
    n_jobs: int | None = None,
    progress: bool | Callable[[float, float], None] | None = None,
    **arguments: object,
) -> pd.DataFrame:
    """Analyze every combination of the arguments, and return one row for each.

    Parameters
    ----------
    quantities : str or sequence of str, default ("a_loss", "error_rate")
        Attributes of an analysis. An array gets a column for each entry, such as ``centers_1_0``.
    n_jobs : int, optional
        The number of worker processes; -1 for one on each core. By default that of
        ``joblib.parallel_config``, or else every core from 500 rows on.
    progress : bool or callable, optional
        True shows a bar. A callable gets the number of completed rows and their total.
    **arguments
        A value, or an iterable of values, for any argument of `Mixture` and `analyze`. The last
        varies fastest.

    Returns
    -------
    pandas.DataFrame
        The arguments, the quantities and ``reason``. Quantities are float64, with 1 and 0 for true
        and false, or ``mpmath.mpf`` with ``digits``. One that does not exist is NaN, and ``reason``
        says why; otherwise ``reason`` is empty.

    Examples
    --------
    >>> import twomeans as tm
    >>> frame = tm.sweep("a_loss", delta=[2, 3], pi1=[0.5, 0.4])
    >>> frame["a_loss"].round(4).tolist()
    [0.6673, nan, 0.2818, nan]
    >>> frame["reason"][1][:44]
    'A-Loss exists only where the rule is optimal'
    """
    names = [
        validation.validate_choice("each of quantities", name, _QUANTITIES)
        for name in _list_values("quantities", quantities)
    ]
    if n_jobs not in (None, -1):
        n_jobs = validation.validate_integer("n_jobs, unless it is -1,", n_jobs, 1, 1024)
    axes = _build_axes(arguments)
    total = math.prod(map(len, axes.values()))
    tasks = (
        partial(_evaluate_row, names, dict(zip(axes, values, strict=True)))
        for values in product(*axes.values())
    )
    default_n_jobs, rows = -1 if total >= MIN_PARALLEL_ROW_COUNT else 1, []
    with closing(run_tasks(tasks, n_jobs, default_n_jobs=default_n_jobs)) as results:
        for row in _show_bar(results, total) if progress is True else results:
            rows.append(row)
            if callable(progress):
                progress(len(rows), total)
    return _build_frame(axes, names, rows)
