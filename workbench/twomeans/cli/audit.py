"""``twomeans audit``."""

import textwrap
from typing import Annotated

from typer import Option

from twomeans.cli.common import Json, Seed, show_progress, to_json
lazy from twomeans.paper.audit import audit as run_audit


def _wrap_text(text: str, prefix: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        text, 100, initial_indent=prefix, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def audit(
    seed: Seed = 0,
    cells: Annotated[bool, Option("--cells", help="List every cell of Table 1.")] = False,
    wide: Annotated[bool, Option("--wide", help="Search for minutes off the axis.")] = False,
    json: Json = False,
) -> None:
    """Give each claim of the paper and the slides a verdict. Refuted claims are no failure."""
    with show_progress("Auditing") as update:
        result = run_audit(seed, update, wide=wide)
    if json:
        print(to_json(result.as_dict()))
        return
    for claim in result.claims:
        print(_wrap_text(f"{claim.source}: {claim.statement}", f"{claim.verdict:15}", 15))
        print(_wrap_text(claim.evidence, " " * 17, 17))
    if cells:
        print(f"\n{result.cells_table()}")
    print(f"\n{result.conjecture}\n\n{_wrap_text(result.conjecture.summary())}")
    print(f"\n{result.table().title}. The main findings:")
    for number, claim in enumerate(result.findings, 1):
        print(_wrap_text(f"{claim.headline} ({claim.source})", f"{number:2}. ", 4))
