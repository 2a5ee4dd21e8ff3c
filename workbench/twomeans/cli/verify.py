"""``twomeans verify``."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from twomeans.cli.common import (
    AnyFamily,
    AnyMethodName,
    AnyPenalty,
    Json,
    Trim,
    print_note,
    show_progress,
    to_json,
)
lazy from twomeans import verification
lazy from twomeans.rules import parse_method


def verify(
    digits: Annotated[
        int | None,
        Option(
            help="Digits to which the reference must agree in every check.",
            show_default="50 with --quick",
        ),
    ] = None,
    penalty: AnyPenalty = None,
    family: AnyFamily = None,
    trim: Trim = "0",
    method: AnyMethodName = None,
    only: Annotated[str, Option(help="Run only the checks whose name contains this text.")] = "",
    quick: Annotated[
        bool, Option("--quick", help="Require only 8 digits of double integrals.")
    ] = False,
    json: Json = False,
) -> None:
    """Check the generated code against its definitions. Exits with 1 on any miss.

    Without --penalty, --family, --trim or --method, every generated function is checked.
    """
    with show_progress("Verifying") as update:
        result = verification.verify(
            digits,
            penalty=penalty,
            family=family,
            trim=trim,
            method=None if method is None else parse_method(method),
            only=only,
            quick=quick,
            progress=update,
        )
    if json:
        print(to_json({"ok": result.ok, "misses": result.misses, **asdict(result)}))
    else:
        print(result.checks_table(), result.table(), result.summary(), sep="\n\n")
        for reason in dict.fromkeys(reason for check in result.checks for reason in check.absent):
            print_note(f"Not compared: {reason}")
        for miss in result.misses:
            print_note(f"Miss: {miss}")
    if not result.ok:
        raise Exit(1)
