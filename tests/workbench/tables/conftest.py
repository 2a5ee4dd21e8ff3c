import shlex
from pathlib import Path

import pytest
import typer

from twomeans.cli.data import add_table_options, parse_read_options
from twomeans.tables.dataset import read_dataset
from twomeans.tables.grid import ReadOptions


@pytest.fixture(scope="module")
def write_table(tmp_path_factory):
    """Return the path of a file with the given text or bytes. A path is returned unchanged."""
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def write_content(content):
        if isinstance(content, Path):
            return content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.fixture(scope="module")
def read_table(write_table):
    return lambda content, **options: read_dataset(write_table(content), ReadOptions(**options))


@pytest.fixture(scope="module")
def read_with_arguments(write_table):
    """Read with options that are given as on the command line, without running a fit."""
    app, datasets = typer.Typer(), []

    @app.command()
    @add_table_options
    def read_file(options):
        datasets.append(read_dataset(options.file, parse_read_options(options)))

    command = typer.main.get_command(app)

    def run_command(content, arguments=""):
        command([str(write_table(content)), *shlex.split(arguments)], standalone_mode=False)
        return datasets.pop()

    return run_command
