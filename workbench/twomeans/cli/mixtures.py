"""The option that defines a general mixture, for ``analyze`` and ``simulate``."""

from typing import Annotated, Any

from typer import Option

import twomeans as tm
from twomeans.cli.common import split_numbers

Components = Annotated[
    list[str] | None,
    Option(
        "--component",
        metavar="MEAN[;KEY=VALUE...]",
        help="A group of a general mixture, such as '1.5,0.5; scatter=2,0.6,0.6,0.5; "
        "family=student(5)' or '0,0; skewness=1,0'. A scatter is one number, or a matrix row by "
        "row. Repeat it.",
    ),
]
Weights = Annotated[
    str | None, Option(metavar="W1,W2...", help="The weights of those groups [equal].")
]
_KEYS = ("scatter", "family", "skewness")


def parse_weights(text: str | None, count: int) -> list[str]:
    return split_numbers(text) if text else [f"1/{count}"] * count


def _parse_component(text: str) -> tm.Component:
    first, *others = text.split(";")
    mean, options = split_numbers(first), dict[str, Any]()
    for item in filter(str.strip, others):
        key, _, value = map(str.strip, item.partition("="))
        if key not in _KEYS or key in options or not value:
            raise ValueError(
                f"--component takes a mean and then each of {', '.join(_KEYS)} at most once, as "
                f"KEY=VALUE; got {item.strip()!r}"
            )
        options[key] = value if key == "family" else split_numbers(value)
    if entries := options.get("scatter"):
        p = len(mean)
        if len(entries) not in (1, p * p):
            raise ValueError(
                f"scatter must have 1 or {p * p} entries, as the mean has {p}; got {len(entries)}"
            )
        options["scatter"] = [entries[i * p :][:p] for i in range(p)] if entries[1:] else entries[0]
    return tm.Component(mean, **options)


def parse_mixture(components: list[str], weights: str | None) -> tm.GeneralMixture:
    return tm.GeneralMixture(
        map(_parse_component, components), parse_weights(weights, len(components))
    )
