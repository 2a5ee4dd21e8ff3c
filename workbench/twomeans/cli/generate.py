"""``twomeans generate``."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from twomeans.cli.common import AnyFamily, AnyMethodName, AnyPenalty, print_note
lazy from twomeans import generation
lazy from twomeans.export import export_files
lazy from twomeans.output import check_writable, write_files
lazy from twomeans.rules import parse_method
lazy from twomeans_derive.codegen.package import build_generated_files


def generate(
    check: Annotated[
        bool, Option("--check", help="Write nothing, and exit with 1 if a file is stale.")
    ] = False,
    penalty: AnyPenalty = None,
    family: AnyFamily = None,
    method: AnyMethodName = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The output directory.")] = None,
) -> None:
    """Write NumPy code from the derivations.

    With --penalty, --family or --method, --out becomes a package that needs only NumPy and SciPy.
    Otherwise it gets the code for all built-ins; by default that is the checkout's generated/.
    """
    is_export = (penalty, family, method) != (None, None, None)
    if out is None and is_export:
        raise ValueError("--penalty, --family and --method need --out, the new package's directory")
    if out is None and not check:
        generation.require_checkout()
    directory = generation.find_package_directory() if out is None else out.expanduser()
    if not check:
        check_writable(directory)
    if not is_export:
        files = build_generated_files()
    else:
        files = export_files(
            "means" if penalty is None else penalty,
            "normal" if family is None else family,
            parse_method("2-means" if method is None else method),
        )
    if check:
        if names := generation.list_stale_files(directory, files):
            print_note(f"Stale in {directory}: {', '.join(names)}. Run twomeans generate.")
            raise Exit(1)
        print(f"{directory} is up to date.")
    elif out is None:
        print(f"Wrote {len(generation.update_package(files))} files in {directory}.")
    else:
        write_files(directory, files, superseded=["**/*.py"])
        print(f"Wrote {len(files)} files in {directory}.")
