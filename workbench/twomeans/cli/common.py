"""What the commands share: options, printing and progress."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress, TimeElapsedColumn

lazy from twomeans.display import convert_to_json_value

# Numbers arrive as text, so that with --digits they mean the decimal that was typed.
Dimension = Annotated[str, Option("--p", "-p", metavar="INTEGER", help="Dimension.")]
Sigma = Annotated[str, Option(metavar="NUMBER", help="Scale of each group.")]
Trim = Annotated[str, Option(metavar="NUMBER", help="Fraction of the points to trim.")]
_PENALTY = Option(help="A built-in such as medoids or huber(1.5), or a formula in x.")
_FAMILY = Option(help="A built-in such as student(4), or a formula in r, the squared radius.")
Penalty = Annotated[str, _PENALTY]
Family = Annotated[str, _FAMILY]
AnyPenalty = Annotated[str | None, _PENALTY]
AnyFamily = Annotated[str | None, _FAMILY]
_METHOD = Option(help="A built-in such as hinge, or a loss such as 'margin(max(0, 1 - m)^3)'.")
MethodName = Annotated[str, _METHOD]
AnyMethodName = Annotated[str | None, _METHOD]
Sampling = Annotated[str, Option(help="Group sizes: mixture (random) or fixed.")]
Digits = Annotated[int | None, Option(help="Significant digits; float64 by default.")]
Seed = Annotated[int, Option(help="Seed of the random numbers.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def split_numbers(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def to_json(value: object, digits: int | None = None) -> str:
    """Strict JSON. Multiple-precision numbers and infinities are strings."""
    return json.dumps(convert_to_json_value(value, digits), indent=2, allow_nan=False)


def print_note(text: str) -> None:
    """Print a diagnostic, which is not part of the result, to standard error."""
    print(text, file=sys.stderr)


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """A bar on a terminal's standard error. Yields ``update(done, total)``."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
