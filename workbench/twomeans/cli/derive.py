"""``twomeans derive``."""

from typing import Annotated

from typer import Argument, Option

from twomeans.cli.common import AnyFamily, AnyPenalty, Json, to_json
lazy from twomeans.display import Table
lazy from twomeans.rules import parse_method
lazy from twomeans.symbolic import derivation
lazy from twomeans_derive.propositions import DERIVATIONS
lazy from twomeans_derive.specialization import NORMAL_MEANS_DERIVATIONS
lazy from twomeans_derive.typeset import format_document


def derive(
    name: Annotated[
        str | None, Argument(help="A name, or margin(FORMULA). Left out: list the derivations.")
    ] = None,
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX document.")] = False,
    penalty: AnyPenalty = None,
    family: AnyFamily = None,
    json: Json = False,
) -> None:
    """Show a derivation step by step. A penalty or family that is left out stays a symbol."""
    if name is None and not latex:
        titles = {key: derivation(key).title for key in DERIVATIONS}
        print(to_json(titles) if json else Table("", ("name", "derivation"), list(titles.items())))
        return
    if name is None:
        is_specialized = penalty is not None or family is not None
        names = [
            key for key in DERIVATIONS if not (is_specialized and key in NORMAL_MEANS_DERIVATIONS)
        ]
        print(format_document(derivation(key, penalty, family).latex() for key in names))
        return
    result = derivation(parse_method(name) if name.startswith("margin(") else name, penalty, family)
    if json:
        steps = [
            {"title": step.heading, "text": step.prose, "latex": step.format_equations()}
            for step in result.all_steps
        ]
        notation = [entry._asdict() | {"latex": entry.latex} for entry in result.notation]
        content = {"notation": notation, "steps": steps, "result": str(result.expr)}
        print(to_json({"title": result.title, **content}))
    else:
        print(format_document([result.latex()]) if latex else result)
