"""The ``twomeans`` command. Each subcommand is the function of the module with its name."""

import io
import signal
import sys
import threading
from importlib import import_module
from typing import Annotated

import typer

import twomeans
from twomeans.cli.common import print_note

COMMANDS = (
    "report", "analyze", "curve", "derive", "generate", "verify",
    "audit", "simulate", "fit", "diagnose",
)  # fmt: skip

app = typer.Typer(
    help="How well 2-means classifies, and how outliers move it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"twomeans {twomeans.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    pass


for _name in COMMANDS:
    app.command()(getattr(import_module(f"twomeans.cli.{_name}"), _name))


def _resend_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or a compiler's callback."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 1 on a failed check and 2 on bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    previous_hook, sys.unraisablehook = sys.unraisablehook, _resend_interrupt
    try:
        # On Windows, Typer would expand a formula such as x*x as a glob pattern.
        app(arguments, prog_name="twomeans", windows_expand_args=False)
    except (ValueError, OSError) as error:
        print_note(f"Error: {error}")
        sys.exit(1 if isinstance(error, ChildProcessError) else 2)
    finally:
        sys.unraisablehook = previous_hook
