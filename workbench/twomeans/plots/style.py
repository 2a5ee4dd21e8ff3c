"""The style of every figure: print-ready, and legible without colour."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
lazy from matplotlib import pyplot

from twomeans.output import write_file
from twomeans_numeric.core import validation

FORMATS = ("png", "svg", "pdf")
# The palette of Okabe and Ito, each colour paired with its own dash and marker.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES: tuple[str | tuple[int, tuple[int, ...]], ...] = (
    "-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)),
)  # fmt: skip
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#8a8a8a"

_RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "twomeans",
    # Labels hold Unicode and users' column names, which LaTeX rejects.
    "text.usetex": False,
    "text.parse_math": True,
}


def get_line_style(index: int) -> dict[str, Any]:
    """Colour and dash of a figure's ``index``-th series."""
    cycle, position = divmod(index, len(COLORS))
    return {"color": COLORS[position], "linestyle": DASHES[(position + 2 * cycle) % len(DASHES)]}


def escape_mathtext(text: str) -> str:
    """Escape a user's text, so that Matplotlib does not parse it as mathtext."""
    return text.replace("$", r"\$")


def create_figure(panels: int = 1, *, height: float = 3.3) -> Figure:
    """A figure that needs no display, sized for ``panels`` side by side."""
    return Figure(figsize=(4.8 if panels == 1 else 4.0 * panels, height), layout="constrained")


@contextmanager
def apply_style() -> Iterator[None]:
    with mpl.rc_context(_RC_PARAMS):
        yield


@contextmanager
def open_axes(ax: Axes | None, projection: str | None = None) -> Iterator[Axes]:
    """The caller's axes, or new ones that pyplot and notebooks show."""
    if ax is None:
        # The first figure starts the backend, which sets rcParams that rc_context would revert.
        figure = pyplot.figure(figsize=(4.8, 3.3), layout="constrained")
        with apply_style():
            ax = figure.add_subplot(projection=projection)
    # The labels of the caller's axes already exist, and may have text.usetex set.
    tex_texts = ax.findobj(Text) if ax.xaxis.label.get_usetex() else []
    previous_strings = [text.get_text() for text in tex_texts]
    with apply_style():
        yield ax
    for text, previous in zip(tex_texts, previous_strings, strict=True):
        if text.get_text() != previous:
            text.set_usetex(False)


def render_figure(figure: Figure, file_format: str) -> bytes:
    """The figure as the content of a PNG, SVG or PDF file, without a date."""
    metadata: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
    content = io.BytesIO()
    with apply_style():
        figure.savefig(content, format=file_format, dpi=200, metadata=metadata[file_format])
    return content.getvalue()


def save(drawn: Figure | Axes, path: str | Path) -> None:
    """Write a figure as PNG, SVG or PDF.

    Parameters
    ----------
    drawn : Figure or Axes
        The figure, or axes in it.
    path : str or Path
        The file, whose suffix selects the format. An existing file is replaced only if twomeans
        wrote it and it is unedited.

    Examples
    --------
    >>> import twomeans as tm
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "influence.pdf")
    ...     tm.plots.save(tm.plots.influence_curves(tm.Mixture(3)), path)
    ...     path.read_bytes()[:4]
    b'%PDF'
    """
    target = Path(path).expanduser()
    file_format = validation.validate_choice(
        "the file's suffix", target.suffix[1:].lower(), FORMATS
    )
    figure = drawn.get_figure(root=True)
    if figure is None:
        raise ValueError("drawn must belong to a figure")
    write_file(target, render_figure(figure, file_format))
